# From the root of the checkout: docker build -f deploy/Dockerfile -t ionos-machine .
FROM node:22-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

FROM node:22-bookworm-slim
COPY --from=build /src/dist/ionos-machine.cjs /src/dist/command.* /src/dist/plugin.* /usr/local/lib/
COPY LICENSE /usr/share/doc/ionos-machine/LICENSE
# The image's user "node", by number so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["node", "/usr/local/lib/ionos-machine.cjs"]
CMD ["--help"]
