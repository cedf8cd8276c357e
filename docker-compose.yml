# A broker, a paced publisher of the synthetic sample, or an exchange's feed, and a worker.
#
#   docker compose up --scale worker=3
#   EXCHANGE=kraken SYMBOLS="BTC/EUR ETH/EUR" docker compose up feed worker
#   docker compose exec worker firsttouch tail labels --brokers kafka:19092
#   docker compose --profile exchange down     # also discards the topics
name: firsttouch

services:
  kafka:
    image: apache/kafka:4.3.1
    ports:
      - "127.0.0.1:9092:9092"
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # A client is sent on to the advertised address, which differs for the host and for other containers.
      KAFKA_LISTENERS: HOST://:9092,NETWORK://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,NETWORK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,NETWORK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: NETWORK
      # With one broker, transactions would otherwise wait for ever for three replicas.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 10

  publisher:
    build: .
    # An hour of ticks a second. Seven partitions happen to keep the sample's three symbols apart.
    command: publish --brokers kafka:19092 --topic ticks --partitions 7 --speed 3600
    init: true
    depends_on:
      kafka:
        condition: service_healthy

  feed:
    build: .
    # Started only by name, so that a plain `up` contacts no exchange.
    profiles: [exchange]
    command: feed ${EXCHANGE:-coinbaseexchange} ${SYMBOLS:-BTC/USD} --brokers kafka:19092 --topic ticks --partitions 7
    init: true
    restart: on-failure
    stop_grace_period: 30s
    depends_on:
      kafka:
        condition: service_healthy

  worker:
    build: .
    # Metrics are open to the other containers, for a Prometheus of yours, and not to the host.
    command: run --brokers kafka:19092 --topic ticks --wait 2min --metrics-host 0.0.0.0 --metrics-port 9464
    init: true
    restart: on-failure
    stop_grace_period: 30s
    depends_on:
      kafka:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/health')"]
      interval: 10s
      start_period: 60s
