# From the project's root: docker build -f deploy/Dockerfile -t millrace .
FROM debian:12-slim AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache ./dev package && mkdir /package && mv build/release/*.deb /package

FROM debian:12-slim
# Before the package, which would pick any number for its user. A volume takes its owner from the folder that it covers.
RUN groupadd --gid 10001 millrace \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/millrace --shell /usr/sbin/nologin millrace \
 && install -d -o millrace -g millrace -m 700 /var/lib/millrace /var/lib/millrace-token \
 && install -d -o millrace -g millrace /output
RUN --mount=from=build,source=/package,target=/package \
    apt-get update \
 && apt-get install -y --no-install-recommends curl /package/*.deb \
 && rm -rf /var/lib/apt/lists/*

USER 10001:10001
WORKDIR /var/lib/millrace
ENV MILLRACE_BIND=0.0.0.0
ENV MILLRACE_DATA_DIR=/var/lib/millrace/data
ENV MILLRACE_TOKEN_FILE=/var/lib/millrace-token/token
EXPOSE 6123 8081 9249
ENTRYPOINT ["millrace"]
CMD ["--help"]
