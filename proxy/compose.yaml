# BROWSESAFE_GUARD_AUTH=NAME:PASSWORD docker compose -f proxy/compose.yaml up
# With a GPU, also set BROWSESAFE_GUARD_TOKEN and MODEL=http://detector:8000, and add --profile gpu.
services:
  proxy:
    build: {context: .., dockerfile: proxy/Dockerfile}
    command:
      - proxy
      - --listen=0.0.0.0:8080
      - --metrics=0.0.0.0:9090
      - --policy=/policies/${POLICY:-balanced.yaml}
      - --workers=${WORKERS:-1}
      - --model=${MODEL:-}
      - --audit=/audit/audit.jsonl
      - --set=confdir=/ca
    environment:
      BROWSESAFE_GUARD_AUTH: ${BROWSESAFE_GUARD_AUTH:?set it to NAME:PASSWORD}
      BROWSESAFE_GUARD_TOKEN: ${BROWSESAFE_GUARD_TOKEN:-}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9090:9090"]
    volumes:
      - ca:/ca
      - audit:/audit
      # The folder, since the mount of one file would not follow an editor's save.
      - ../policies:/policies:ro
    stop_grace_period: 30s
    restart: unless-stopped

  detector:
    profiles: [gpu]
    build: {context: .., dockerfile: proxy/Dockerfile.cuda}
    environment:
      BROWSESAFE_GUARD_TOKEN: ${BROWSESAFE_GUARD_TOKEN:-}
    shm_size: 1gb
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    restart: unless-stopped

volumes:
  ca:
  audit:
