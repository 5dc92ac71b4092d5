# Build it from the Dockerfile, and add whatever your commands need.
image: belay:0.1.0

# belay.yaml. It must name your Temporal cluster, and should keep the ledger on Postgres.
config:
  # Where people reach Belay, through your ingress. The API and the dashboard answer under no other name.
  origin: https://belay.example.com
  ledger: ${DATABASE_URL}
  temporal: { address: "temporal-frontend.temporal:7233", namespace: default, queue: main }
  services: {}
# policy.yaml.
policy: {}

# The Secret whose keys become the supervisor's environment. The agents never see it.
secret: belay
# A Secret whose keys appear as files in /etc/belay: a kubeconfig, certificates, an ssh key.
files: ""

# The namespaces that Belay may release to. It gets no rights anywhere else.
namespaces: []
# Where Argo CD's or Flux's objects are, if Belay is to read them and ask for a refresh.
controllerNamespaces: []

# A second one stands by. It is not ready until it takes over, so install without --wait then.
supervisors: 1
agents: 2
# Only if Temporal asks for credentials: a Secret with TEMPORAL_API_KEY and nothing else.
agentTemporalSecret: ""
