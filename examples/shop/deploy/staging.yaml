# The shop in staging. Belay rewrites the tag and nothing else.
image:
  repository: registry.example.com/shop
  tag: "initial"
