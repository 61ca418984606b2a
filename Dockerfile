# Rehearse with Chromium. docs/ci.md says how to run it.
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates chromium-headless-shell fonts-liberation git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home rehearse
COPY --from=build /source/target/release/rehearse /usr/local/bin/rehearse
USER rehearse
# Docker's default profile denies the namespaces that Chromium's sandbox needs, so the container is the sandbox.
ENV REHEARSE_SANDBOX=false
WORKDIR /project
# tini reaps the browser's orphaned processes.
ENTRYPOINT ["tini", "--", "rehearse"]
CMD ["run"]
