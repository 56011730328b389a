# Untested: no container engine has run this. Only `docker compose config` has checked it.
#
# One node and PostgreSQL, for a proxy on this host to end TLS. Put the four variables in deploy/.env.

name: sayso

services:
  sayso:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    # Reaps what the gateway's MCP servers leave behind.
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    ports: ["127.0.0.1:7296:7296"]
    environment:
      SAYSO_PUBLIC_URL: ${SAYSO_PUBLIC_URL:?the https address of your proxy}
      SAYSO_ADMIN_TOKEN: ${SAYSO_ADMIN_TOKEN:?make one with openssl rand -hex 32}
      # The database is on this file's own network, and publishes no port.
      SAYSO_DATABASE_URL: postgres://sayso:${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}@postgres/sayso?sslmode=disable
    volumes:
      # The folder and not the file, so that an editor's save is seen.
      - type: bind
        source: ${SAYSO_POLICY_DIR:?the folder that holds sayso.yaml}
        target: /etc/sayso
        read_only: true
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    command: [postgres, -c, tcp_keepalives_idle=5, -c, tcp_keepalives_interval=2, -c, tcp_keepalives_count=3]
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which is off while the image sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sayso]
      interval: 2s
      retries: 30

volumes:
  database:
