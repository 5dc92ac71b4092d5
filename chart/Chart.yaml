apiVersion: v2
name: belay
description: A supervised deployment agent that earns the right to release alone.
version: 0.1.0
appVersion: 0.1.0
