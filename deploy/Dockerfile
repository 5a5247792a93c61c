# From the top of the checkout: docker build -f deploy/Dockerfile -t fleetbus:0.1.0 .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=slack
COPY . /source
RUN python -m venv /opt/fleetbus \
 && /opt/fleetbus/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"
RUN /opt/fleetbus/bin/python -P -m services.cli.deployment.encoder /opt/encoder

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/fleetbus fleetbus
COPY --from=build /opt /opt
ENV PATH=/opt/fleetbus/bin:$PATH \
    FLEETBUS_ENCODER=/opt/encoder \
    FLEETBUS_FLEET=/fleet/fleet.yaml \
    FLEETBUS_HOME=/var/lib/fleetbus \
    FLEETBUS_HOST=0.0.0.0 \
    FLEETBUS_PORT=8420
USER 10001:10001
VOLUME /var/lib/fleetbus
EXPOSE 8420
CMD ["fleetbus", "--help"]
