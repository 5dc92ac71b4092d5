# Unless `expect.manifest` says otherwise, the file must end byte for byte as written here, with the running version.
- name: a manifest with comments, anchors, block text and empty documents
  staging:
    manifest: |
      ---
      # Nothing here yet.
      ---
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        labels: &labels {app:   shop}
        annotations:
          note: |
            image: example.com/not-this-one:1
      spec:
        template:
          metadata: { labels: *labels }
          spec:
            containers:
            - name: shop
              image: '{image}'   # set by Belay
      ---
  expect: { ends: released }

- name: a manifest saved on Windows is rolled back byte for byte
  staging:
    manifest: "# The shop\r\nreplicas: 2\r\nimage: {image}\r\n"
    smoke: cannot-start
  expect: { ends: rolled-back, reaches: staging }

- name: a tag that looks like a number stays a string
  image: registry.example.com/shop:{sha:7}
  commit: { sha: { oneOf: ["1234567", "0933455", "1234e56"] } }
  staging:
    manifest: |
      image:
        repository: registry.example.com/shop
        tag: {sha:7}
  expect:
    ends: released
    manifest: |
      image:
        repository: registry.example.com/shop
        tag: "{sha:7}"

- name: a registry's port is no tag, and no old digest stays beside the new one
  image: localhost:5000/team/shop:{sha}
  staging:
    manifest: |
      image: {image}@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
  expect:
    ends: released
    manifest: |
      image: {image}

- name: a malformed manifest
  staging: { manifest: { oneOf: ["image: [\n", "<<<<<<< HEAD\nimage: a\n=======\nimage: b\n"] } }
  expect: { ends: refused, reaches: nowhere }

- name: production's manifest names no image, which is found before staging is touched
  production: { manifest: "replicas: 2\n" }
  expect: { ends: refused, reaches: nowhere }

- name: a tag that looks like a decimal keeps its zeros
  image: registry.example.com/shop:1.{sha:7}
  commit: { sha: { oneOf: ["1000000", "2345670"] } }
  staging:
    manifest: |
      image:
        repository: registry.example.com/shop
        tag: 1.{sha:7}
  expect:
    ends: released
    manifest: |
      image:
        repository: registry.example.com/shop
        tag: "1.{sha:7}"

# The other release adds a line to the same file, which must still be there at the end.
- name: another release pushes to the manifest's branch at the same moment
  staging: { pushesBeaten: { oneOf: [1, 2] } }
  expect: { ends: released }
