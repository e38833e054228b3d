# An image of the CPU build. docs/install.md says how far it has been tried.
#     podman build -t ov3d .
#     podman run --rm -v "$PWD:/work" ov3d demo
ARG BASE=debian:12-slim

FROM $BASE AS build
ARG MAKE_VARIABLES=
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /ov3d
RUN make -C /ov3d -j"$(nproc)" $MAKE_VARIABLES setup deb

FROM $BASE
COPY --from=build /ov3d/build/ov3d_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/ov3d_*.deb && rm -rf /var/lib/apt/lists/* /tmp/*.deb
WORKDIR /work
ENTRYPOINT ["ov3d"]
CMD ["--help"]
