# A research agent whose tools run behind a gateway.
services:
  agent:
    image: example/research-agent
    mem_limit: 1g
    environment:
      MCP_URL: http://gateway:8811/mcp
      MODEL_URL: https://models.example.com/v1
    x-opgate:
      kind: agent
      kill:
        hard_stop: { how: docker compose kill agent, via: host, tested: 2026-12-01 }

  gateway:
    image: example/tool-gateway
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock:ro
    depends_on: [db]

  db:
    image: postgres:17
    volumes:
      - data:/var/lib/postgresql/data

volumes:
  data:
