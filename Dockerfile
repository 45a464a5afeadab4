FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package flott-cli && strip target/release/flott

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 9999 --create-home flott
COPY --from=build /source/target/release/flott /usr/local/bin/flott
USER 9999
WORKDIR /home/flott
ENTRYPOINT ["flott"]
