# Untested: this image has never been built.
# It has the built-in agent. For Codex, Claude Code or an ACP agent, build on it and install that program.

ARG NODE_VERSION=20

FROM node:${NODE_VERSION}-bookworm AS build
WORKDIR /src
COPY . .
# This base has the compiler that better-sqlite3 needs where it finds no prebuilt binary.
RUN npm ci \
  && npm pack --pack-destination /tmp \
  && npm install --prefix /opt/heddle --no-audit --no-fund /tmp/heddle-*.tgz
# Fails the build if npm skipped better-sqlite3's install script.
RUN /opt/heddle/node_modules/.bin/heddle new --provider echo --data /tmp/check

FROM node:${NODE_VERSION}-bookworm-slim
# git takes the snapshots. tini reaps what agents leave behind, which Node as process 1 would not.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /data /data/heddle /shared
COPY --from=build /opt/heddle /opt/heddle

# So /data/heddle is the data folder, also for `docker exec … heddle list`.
ENV PATH=/opt/heddle/node_modules/.bin:$PATH XDG_DATA_HOME=/data
USER node
WORKDIR /home/node
VOLUME /data
EXPOSE 4380
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:4380/healthz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["tini", "--", "heddle"]
# The sign-in link holds the token, and with -t a container's log counts as a terminal.
CMD ["serve", "--host", "0.0.0.0", "--no-link"]
