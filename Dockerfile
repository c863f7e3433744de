# docker build -t allswell .
# docker run -d --restart unless-stopped --user "$(id -u):$(id -g)" -v "$PWD:/home/allswell" allswell
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/allswell && /opt/allswell/bin/pip install --no-cache-dir ".[cluster,slack]"

FROM python:3.11-slim
# git is for the `git` source. tini reaps what MCP servers leave behind, and passes SIGTERM on.
RUN apt-get update && apt-get install -y --no-install-recommends git tini && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home allswell
COPY --from=build /opt/allswell /opt/allswell
ENV PATH=/opt/allswell/bin:$PATH ALLSWELL_HOME=/home/allswell PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/allswell
VOLUME /home/allswell
EXPOSE 8642
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8642, timeout=8); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "allswell"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8642"]
