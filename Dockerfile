FROM python:3.13-slim-trixie AS build
RUN python -m venv /opt/taskthread
WORKDIR /source
# The pins include the sandbox extra. They change less often than the code.
COPY requirements.txt .
RUN /opt/taskthread/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/taskthread/bin/pip install --no-cache-dir -c requirements.txt ".[sandbox]"

FROM python:3.13-slim-trixie
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data --no-create-home taskthread \
    && install -d -m 700 -o taskthread -g taskthread /data
COPY --from=build /opt/taskthread /opt/taskthread
ENV PATH=/opt/taskthread/bin:$PATH TASKTHREAD_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464, timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["taskthread"]
CMD ["serve"]
