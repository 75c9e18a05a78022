# The official Redis 8 image, with stackbloom in RedisBloom's place, and the stackbloom program.
#
#   scripts/package && docker build --tag stackbloom .
ARG BASE_IMAGE=redis:8
FROM ${BASE_IMAGE}

# The entrypoint loads every module in this folder, and the two can't be loaded together.
RUN rm -f /usr/local/lib/redis/modules/redisbloom.so
COPY dist/stackbloom/libstackbloom.so /usr/local/lib/redis/modules/
COPY dist/stackbloom/stackbloom /usr/local/bin/
COPY dist/stackbloom/LICENSE-* /usr/local/share/doc/stackbloom/
