# From the repository's root: docker build -f proxy/Dockerfile -t browsesafe-guard .
FROM python:3.12-slim
ARG EXTRAS=proxy
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[${EXTRAS}]"
RUN useradd --create-home --uid 10001 guard && install -d -o guard -m 700 /ca /audit
USER guard
EXPOSE 8080 9090
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/readyz')"]
ENTRYPOINT ["browsesafe-guard"]
# It does not start until BROWSESAFE_GUARD_AUTH is set.
CMD ["proxy", "--listen=0.0.0.0:8080", "--metrics=0.0.0.0:9090", "--set=confdir=/ca"]
