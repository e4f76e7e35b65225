# The image for `steer.image`, which steers a launch from inside its cluster. See docs/targets/kubernetes.md.
ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm
ARG BASE_IMAGE=gcr.io/distroless/cc-debian12

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM ${BASE_IMAGE}
COPY --from=build /installed/bin/sweep /usr/local/bin/sweep
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532
ENTRYPOINT ["sweep"]
