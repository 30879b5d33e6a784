# docker build --build-arg VERSION="$(git describe --tags --always)" -t machine-controller-manager-provider-vcd .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN hack/build-static.sh "$TARGETARCH" "$VERSION" /out

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/machine-controller /out/cloud-controller /
# A number, so that runAsNonRoot can be checked.
USER 65532:65532
WORKDIR /
# Gardener sets only the arguments. The cloud controller's pod names its own command.
ENTRYPOINT ["/machine-controller"]
