# Untested: no container engine has built this. The tests run its command outside a container.
#
#   docker build --file deploy/Dockerfile --tag sayso .

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/sayso-cli --root /usr/local

# Not distroless: the gateway starts MCP servers through /bin/sh.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/sayso sayso \
 && install --directory --owner sayso --group sayso --mode 700 /var/lib/sayso
COPY --from=build /usr/local/bin/sayso /usr/local/bin/sayso

USER 10001:10001
# Unless SAYSO_DATABASE_URL is set, state is in /var/lib/sayso.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/sayso
EXPOSE 7296

# It needs SAYSO_PUBLIC_URL, the https address of the proxy in front of it.
ENTRYPOINT ["sayso"]
CMD ["serve", "--json", "--listen", "0.0.0.0:7296", "--policy", "/etc/sayso/sayso.yaml"]
