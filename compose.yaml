# Untested: this file passes `docker compose config`, and has never been run.
#
#   (umask 077; printf 'HEDDLE_TOKEN=%s\nPOSTGRES_PASSWORD=%s\n' $(openssl rand -hex 32) $(openssl rand -hex 32) > .env)
#   docker compose up --build
name: heddle

x-runner: &runner
  build: .
  environment:
    HEDDLE_TOKEN: ${HEDDLE_TOKEN:?Set it to a random value, such as that of openssl rand -hex 32}
    HEDDLE_DATABASE: postgres://heddle@postgres:5432/heddle
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it to a random value, such as that of openssl rand -hex 32}
  depends_on:
    postgres:
      condition: service_healthy
  # A runner gives its active runs 20 seconds, and may need 25 more to stop.
  stop_grace_period: 45s
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: heddle
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to a random value, such as that of openssl rand -hex 32}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, heddle]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Port 4390 is for the other runners, and is not published.
  runner-1:
    <<: *runner
    command: serve --host 0.0.0.0 --cluster runner-1:4390 --shared /shared
    ports:
      - 127.0.0.1:4380:4380
    volumes:
      - runner-1:/data
      - shared:/shared

  runner-2:
    <<: *runner
    command: serve --host 0.0.0.0 --cluster runner-2:4390 --shared /shared
    ports:
      - 127.0.0.1:4381:4380
    volumes:
      - runner-2:/data
      - shared:/shared

volumes:
  postgres:
  runner-1:
  runner-2:
  shared:
