# Build this from the top of the repository: docker build -f packaging/nri/Dockerfile -t cudactx-nri .
FROM golang:1.26 AS build
COPY . /src
RUN CGO_ENABLED=0 go build -C /src/packaging/nri -trimpath -o /cudactx-nri .

# Even without cgo, the plugin needs glibc, with which it would load the driver.
FROM debian:stable-slim
COPY --from=build /cudactx-nri /usr/local/bin/cudactx-nri
ENTRYPOINT ["/usr/local/bin/cudactx-nri"]
