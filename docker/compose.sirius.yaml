# Writes the catalog into a Sirius that runs on this host, and notifies its agents.
# Jobs and evidence stay in our PostgreSQL, and Celery stays on our RabbitMQ.

x-attached: &attached
  environment: &sirius
    SIRIUS_TASKS_VALKEY_URL: ${SIRIUS_VALKEY_URL:-redis://sirius-valkey:6379/0}
    SIRIUS_TASKS_NOTIFY_URL: ${SIRIUS_RABBITMQ_URL:?set it to the RABBITMQ_URL that Sirius uses}
  networks: [default, stores, scanning, sirius]

services:
  web: *attached
  worker:
    <<: *attached
    environment:
      <<: *sirius
      SIRIUS_TASKS_NSE_FOLDER: /sirius-nse/scripts
    volumes: ["sirius-nse:/sirius-nse"]
  valkey:
    profiles: [unused]

networks:
  sirius:
    name: ${SIRIUS_NETWORK:-sirius}
    external: true

volumes:
  # The clone from which Sirius's scanner runs scripts. docs/sirius.md shows how to share it.
  sirius-nse:
    name: ${SIRIUS_NSE_VOLUME:-sirius-nse}
    external: true
