autonomy: on-rails # the ceiling; the level in force is hitl until it is earned
# So that the tour is short. By default on-rails takes ten releases, and an approval within 5s earns nothing.
trust: { on-rails: { releases: 1 }, attention: 0 }

services:
  shop:
    repository: { url: ../shop.git, branch: main }
    ci: { run: node --test }
    image: "registry.example.com/shop:{sha:7}"
    deadlines: { settle: 1s }
    environments:
      - name: staging
        url: http://127.0.0.1:4100
        manifest: { path: deploy/staging.yaml }
        target: &host
          kind: command
          deploy: node scripts/host.js deploy
          version: node scripts/host.js version
          cancel: node scripts/host.js cancel
          shift: node scripts/host.js shift
          env: [HOST_TOKEN]
        smoke: { run: node scripts/smoke.js, junit: "reports/*.xml" }
      - name: production
        url: http://127.0.0.1:4200
        manifest: { path: deploy/production.yaml }
        target: *host
        canary:
          counts: { run: node scripts/host.js counts, env: [HOST_TOKEN] }
          # Seconds, so that the tour is short. The defaults bake for ten minutes, from 1%.
          steps: [10, 50]
          every: 300ms
          bake: 2s
          deadline: 1m
