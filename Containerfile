# Underway's own image. See docs/install.md.
#
# The base must be Debian 13 or later, with Python 3.11 or later and its venv module. Debian 13 brings HAProxy 3.0
# with Lua and PgBouncer 1.24, which are what the tests run.
ARG BASE=docker.io/library/python:3.11-slim-trixie

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv /opt/underway \
 && /opt/underway/bin/pip install --no-cache-dir --only-binary :all: --constraint /source/constraints.txt /source \
 && /opt/underway/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
# /var/lib/haproxy is the ingress's working folder. It is open as /tmp is, to suit whichever user a pod is given.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates haproxy pgbouncer \
 && haproxy -vv | grep --quiet '+LUA' \
 && haproxy -cc 'version_atleast(3.0)' \
 && pgbouncer --version | grep --quiet 'systemd: yes' \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/lib/haproxy \
 && mkdir --mode=1777 /var/lib/haproxy \
 && groupadd --gid 65532 underway \
 && useradd --uid 65532 --gid 65532 --no-create-home --no-log-init --shell /usr/sbin/nologin underway
COPY --from=build /opt/underway /opt/underway
ENV PATH=/opt/underway/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
USER 65532:65532
ENTRYPOINT ["underway"]
CMD ["--help"]
