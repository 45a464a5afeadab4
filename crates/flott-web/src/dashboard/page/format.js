/** Figures in a few characters. */

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export const compact = (n) => short.format(Math.round(n * 10) / 10);

/** @param {number} perSecond */
export const rate = (perSecond) => `${compact(perSecond)}/s`;

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${Number((n / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {number} millis
 * @returns {string}
 */
export function duration(millis) {
  if (millis < 0) return `−${duration(-millis)}`;
  if (millis < 1000) return `${Math.round(millis)} ms`;
  const seconds = millis / 1000;
  if (seconds < 60) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const [minutes, hours, days] = [Math.floor(seconds / 60), Math.floor(seconds / 3600), Math.floor(seconds / 86400)];
  if (hours < 1) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  if (days < 2) return `${hours} h ${minutes % 60} min`;
  return days < 1000 ? `${days} d` : `${(days / 365.25).toFixed(1)} y`;
}

/**
 * A date and a time of day, in UTC.
 * @param {number | null} millis
 */
export function moment(millis) {
  if (millis === null) return "—";
  const date = new Date(millis);
  return Number.isNaN(date.getTime()) ? `${millis} ms` : date.toISOString().replace("T", " ").slice(0, -5);
}

/** @param {number} millis */
export const clock = (millis) => moment(millis).slice(-8);

/**
 * What tells a job from another run of its statement.
 * @param {{id: string, startedAt: number}} heading
 */
export const runOf = ({ id, startedAt }) => `· ${clock(startedAt)} · ${id.slice(0, 6)}`;

/**
 * A text as one word of a shell's command.
 * @param {string} text
 */
export const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
