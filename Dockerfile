FROM node:22-bookworm AS build
WORKDIR /opt/belay
COPY . .
RUN npm ci && npm run build && npm prune --omit=dev

FROM node:22-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/belay/package.json /opt/belay/
COPY --from=build /opt/belay/node_modules /opt/belay/node_modules
COPY --from=build /opt/belay/dist /opt/belay/dist
RUN ln -s /opt/belay/dist/belay.js /usr/local/bin/belay
# A container's output is kept, so `belay up` prints no sign-in link to it.
ENV BELAY_LOGGED=1
USER 1000
WORKDIR /home/node
ENTRYPOINT ["tini", "--", "belay"]
# On loopback. `up --host 0.0.0.0 --port 8080` needs `origin` in belay.yaml.
CMD ["up"]
