# The shop in production. Belay rewrites the tag and nothing else.
image:
  repository: registry.example.com/shop
  tag: "initial"
