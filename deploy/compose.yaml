# Two replicas behind nginx, at http://localhost:8080/headscope/
x-replica: &replica
  build: ..
  restart: unless-stopped
  environment:
    HEADSCOPE_ROOT_PATH: /headscope
    HEADSCOPE_MODELS: google-bert/bert-base-uncased,openai-community/gpt2,google-t5/t5-small
    HEADSCOPE_MEMORY: 4GiB
  volumes:
    - models:/models

services:
  one: *replica
  two: *replica
  nginx:
    image: nginx:stable
    restart: unless-stopped
    depends_on: [one, two]
    ports:
      - "8080:8080"
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro

volumes:
  models:
