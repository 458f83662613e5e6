# docker compose -f deploy/compose.yaml up -d --build
name: taskthread

services:
  taskthread:
    build: ..
    env_file: ../.env
    environment:
      TASKTHREAD_DATA_DIR: /data # whatever .env says for the host
    volumes:
      - data:/data
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    cap_add:
      - SYS_PTRACE # makes Docker's seccomp filter allow a call that sandlock needs
    security_opt:
      - no-new-privileges:true
      # On a kernel before 6.12 only bubblewrap works, and it needs these three. They loosen the
      # container itself. See docs/operations.md.
      # - seccomp=unconfined
      # - apparmor=unconfined
      # - systempaths=unconfined
    logging:
      driver: local # rotates

volumes:
  data:
