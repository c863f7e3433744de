# PostgreSQL and three workers. The agent files and .env go in ./home.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: allswell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one of letters and digits}
    volumes: [state:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=allswell]
      interval: 5s

  worker:
    build: ../..
    command: [worker, --host, 0.0.0.0, --port, "8642"]
    restart: unless-stopped
    stop_grace_period: 30s
    deploy: {replicas: 3}
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      ALLSWELL_DB: postgresql://allswell:${POSTGRES_PASSWORD}@postgres/allswell
      ALLSWELL_TOKEN: ${ALLSWELL_TOKEN:?choose a long random one}
    volumes: ["./home:/home/allswell:ro"]
    user: ${OWNER:-1000:1000}  # Whoever may read home/.env.
    ports: ["127.0.0.1:8642-8644:8642"]

volumes:
  state:
