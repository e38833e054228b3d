# Untried: no container engine has built this. tests/install/debian runs the same commands in a bare Debian 12.
#     podman build -t ov3d .
#     podman run --rm -v "$PWD:/work" ov3d demo
# The image has the CPU build. See docs/install.md.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /ov3d
RUN make -C /ov3d -j"$(nproc)" setup deb

FROM debian:12-slim
COPY --from=build /ov3d/build/ov3d_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/ov3d_*.deb && rm -rf /var/lib/apt/lists/* /tmp/*.deb
WORKDIR /work
ENTRYPOINT ["ov3d"]
CMD ["--help"]
