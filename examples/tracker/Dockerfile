# From the root of the repository: docker build --file examples/tracker/Dockerfile --tag tracker .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package tracker

FROM debian:bookworm-slim
# The issuer's keys are fetched over HTTPS.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* && install --directory --owner nobody /data
COPY --from=build /src/target/release/tracker /usr/local/bin/tracker
USER nobody
VOLUME /data
EXPOSE 8000
# In this form no shell stands between, so SIGTERM reaches the server.
ENTRYPOINT ["tracker", "--database", "/data/tracker.db"]
