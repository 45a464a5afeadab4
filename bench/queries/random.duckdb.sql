-- Values that look random, and depend on an event's number alone.

-- DuckDB joins two hashes by XOR. Without the outer one, an event's draws would share their low bits.
CREATE MACRO bits(event, salt) AS hash(hash(hash(event), salt));
CREATE MACRO draw(event, salt, bound) AS (bits(event, salt) % bound::UBIGINT)::BIGINT;
CREATE MACRO pick(event, salt, choices) AS choices[1 + draw(event, salt, len(choices))];
CREATE MACRO noise(event, salt) AS hex(bits(event, salt) | (1::UBIGINT << 63));
CREATE MACRO word(event, salt, size) AS lower(right(noise(event, salt), size));
CREATE MACRO prose(event, salt, size) AS left(repeat(concat(
  noise(event, 100 * salt), noise(event, 100 * salt + 1), noise(event, 100 * salt + 2),
  noise(event, 100 * salt + 3), noise(event, 100 * salt + 4), noise(event, 100 * salt + 5)
), 1 + size // 96), size);
