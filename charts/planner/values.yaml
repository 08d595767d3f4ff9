image:
  # `make image` builds it. For a cluster that pulls, push it to a registry of your own.
  repository: localhost/planner
  # The default is the chart's appVersion.
  tag: ""
  # A digest, such as sha256:..., takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The pods of each shard. One works, and the others wait to take over.
replicas: 1
# Each name gets a Deployment for the resources whose label planner.planner.github.io/shard has that value.
# The main Deployment takes all the others.
shards: []

# The limits on the work in flight in each shard. 0 keeps the controller's default.
concurrentPlans: 0
concurrentApplies: 0
# The longest that one plan may take, such as 10m. The empty text keeps the controller's default.
planTimeout: ""
logLevel: info

# The AWS roles that the resources of each namespace may name, such as {team-a: ["arn:aws:iam::123456789012:role/team-a"]}.
allowedRoles: {}
serviceAccount:
  # For IRSA, set eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  # The only namespaces whose Secrets the controller may read. With none listed, it may read those of every namespace.
  secretNamespaces: []
  # Whether Kubernetes's roles `view` and `admin` include the viewer's and the editor's rights.
  aggregate: true

metrics:
  service:
    enabled: true
    annotations: {}

# The source of a volume with an assets folder, for machines that cannot download. An example is {persistentVolumeClaim: {claimName: assets}}.
assetsVolume: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}
  # Each apply that makes machines holds planner's own build in memory, on its way to them.
  limits: {memory: 2Gi}
# The time in which a pod that is stopping finishes its writes and frees its clusters' locks.
terminationGracePeriodSeconds: 60

# More variables for the controller, as in a container. No spec can read them.
env: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
