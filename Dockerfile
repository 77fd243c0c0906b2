# docker build -t monoq:0.1.0 .
FROM debian:12-slim AS build
COPY . /src/monoq
WORKDIR /src/monoq
RUN apt-get update \
    && apt-get build-dep -y --no-install-recommends ./ \
    && DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage -b -us -uc

FROM debian:12-slim
COPY --from=build /src/monoq_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/monoq_*.deb \
    && rm -rf /tmp/monoq_*.deb /var/lib/apt/lists/*
USER 65532:65532
ENTRYPOINT ["/usr/bin/monoq"]
CMD ["run"]
