//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// database keeps its data as PostgreSQL's charts do: as a user that is not root, with an fsGroup, in a subPath of a claim with no class.
const database = `---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {terminationGracePeriodSeconds: 1,
    securityContext: {runAsUser: 1001, runAsNonRoot: true, fsGroup: 2002},
    volumes: [{name: src, hostPath: {path: /src, type: Directory}}, {name: out, hostPath: {path: /out, type: Directory}}],
    containers: [{name: db, image: "localhost/busybox:test", command: [sleep, "100000"],
      volumeMounts: [{name: data, mountPath: /data, subPath: pg}, {name: out, mountPath: /out},
        {name: src, mountPath: /src, readOnly: true}]}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
`

// writerPod runs as root, and does not ask for its volume to be read-only.
const writerPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "writer"}, "spec": {"restartPolicy": "Never",
  "volumes": [{"name": "src", "hostPath": {"path": "/src"}}],
  "containers": [{"name": "writer", "image": "localhost/busybox:test", "command": ["touch", "/src/new"],
    "volumeMounts": [{"name": "src", "mountPath": "/src"}]}]}}`

const singleMachineSpec = `
  provider:
    local:
      egress: false
      preloadImages: [busybox.tar]
      mounts:
        - {hostPath: src, machinePath: /src, readOnly: true}
        - {hostPath: out, machinePath: /out}
  kubernetes: {version: 1.34.3}
  objects: {wait: true}
  nodeGroups:
    - {name: control, role: control-plane}
`

// writeInPod writes a file in a pod. target is what kubectl exec takes to find the pod, such as "-n shop deployment/web".
func (c *cluster) writeInPod(target, path, text string) {
	c.t.Helper()
	c.eventually("written", inPod(target, fmt.Sprintf("echo %s >%s && echo written", text, path))...)
}

// expectInPod waits until a pod runs, and has a file with a text.
func (c *cluster) expectInPod(target, path, text string) {
	c.t.Helper()
	c.eventually(text, inPod(target, "cat "+path)...)
}

func inPod(target, script string) []string {
	return append(strings.Fields("exec "+target), "--", "sh", "-c", script)
}

// volumeFolder returns where the host has the data of a claim, from the cluster's test folder.
func (c *cluster) volumeFolder(namespace, claim string) string {
	c.t.Helper()
	return "local/" + c.name + "/volumes/" + c.get("{.spec.volumeName}", "-n", namespace, "pvc/"+claim)
}

func TestASingleMachineKeepsVolumesAndHostFolders(t *testing.T) {
	t.Parallel()
	c := newCluster(t, singleMachineSpec+database)
	c.write("src/page", "from-the-host")
	testrig.Must(t, os.Chmod(c.path("src", "page"), 0o644))
	const taint = "node-role.kubernetes.io/control-plane"

	c.step("a missing folder changes nothing", func(t *testing.T) {
		testrig.Contains(t, c.refused("apply", "--yes"), "cluster.yaml:11", "there is no folder")
		_, err := os.Stat(c.path("local", c.name))
		testrig.Equal(t, "whether the cluster has a folder", err == nil, false)
		c.write("out/old", "kept")
		testrig.Must(t, os.Chmod(c.path("out"), 0o777))
	})
	c.step("one apply runs a database on the one machine", func(t *testing.T) {
		c.converge()
		testrig.Lacks(t, c.transcript.String(), "Planning again")
		c.writeInPod("db-0", "/data/file", "precious")
		testrig.Equal(t, "the file's owners", c.kubectl(inPod("db-0", "stat -c %u:%g /data/file")...), "1001:2002")
		testrig.Equal(t, "the file on the host", c.read(c.volumeFolder("default", "data-db-0"), "pg", "file"), "precious\n")
		c.expectInPod("db-0", "/src/page", "from-the-host")
		c.eventually("Read-only file system", inPod("db-0", "touch /src/new")...)
		c.writeInPod("db-0", "/out/new", "from-the-pod")
	})
	c.step("neither a pod nor a machine can make a read-only folder writable", func(t *testing.T) {
		c.write("writer.json", writerPod)
		c.kubectl("create", "-f", "writer.json")
		c.eventually("cannot clear locked flags", "get", "pod", "writer", "-o", "jsonpath={.status.containerStatuses}")
		c.kubectl("delete", "pod", "writer")
		testrig.Equal(t, "the remount", c.ssh("control-1", "mount -o remount,bind,rw /src 2>&- || echo refused"), "refused")
		_, err := os.Stat(c.path("src", "new"))
		testrig.Equal(t, "whether the host's folder was written", err == nil, false)
	})
	c.step("mounts change and are repaired in the running machine, and so is its taint", func(t *testing.T) {
		before := c.pids()
		c.ssh("control-1", "umount /mnt/planner-volumes")
		c.kubectl("taint", "node", "control-1", taint+":NoSchedule")
		c.edit("machinePath: /out}", "machinePath: /out}\n        - {hostPath: src, machinePath: /srv/extra}")
		testrig.Contains(t, c.converge("--verbose"), "local.Mounts/host", "/srv/extra", "local.Volumes/standard", "Nodes/control")
		testrig.Lacks(t, c.get("{.spec.taints}", "node/control-1"), taint)
		testrig.Contains(t, c.ssh("control-1", "cat /srv/extra/page /mnt/planner-volumes/*/pg/file"), "from-the-host", "precious")

		c.edit("/srv/extra}", "/srv/extra/inner, readOnly: true}")
		testrig.Must(t, os.Rename(c.path("src"), c.path("src-before")))
		c.write("src/page", "made-anew")
		testrig.Contains(t, c.converge("--verbose"), "missingOn")
		const look = "ls /srv/extra; cat /src/page; touch /srv/extra/inner/x 2>&- || echo ' refused'"
		testrig.Equal(t, "the folders", c.ssh("control-1", look), "inner\nmade-anew refused")
		testrig.Equal(t, "the machines", c.pids(), before)
	})
	c.step("a mount may not hide a machine's files, whose loss no plan would then name", func(t *testing.T) {
		before := c.read("cluster.yaml")
		c.ssh("control-1", "mkdir -p /data/own && echo precious >/data/own/file")
		c.edit("machinePath: /out}", "machinePath: /out}\n        - {hostPath: out, machinePath: /data}")
		testrig.Contains(t, c.refused("apply", "--yes"), "mounts[2].machinePath", "a mount at /data hides /data/own/file on control-1")
		c.write("cluster.yaml", before)
	})
	c.step("a plan counts no volume as lost with the machine", func(t *testing.T) {
		plan := c.ok("plan", "-o", "json", "--replace", "control-1")
		testrig.Contains(t, plan, "replaces 1 of 1 machines")
		testrig.Lacks(t, plan, "PersistentVolume")
	})
	c.step("replacing the machine loses nothing, and needs no consent", func(t *testing.T) {
		testrig.Soak(t)
		before := c.get("{.metadata.uid}", "pod/db-0")
		c.converge("--replace", "control-1")
		c.expectInPod("db-0", "/data/file", "precious")
		testrig.Lacks(t, c.get("{.metadata.uid}", "pod/db-0"), before)
	})
	c.step("the pod moves to a worker and back", func(t *testing.T) {
		testrig.Soak(t)
		const control = "    - {name: control, role: control-plane}\n"
		c.edit(control, control+"    - {name: workers}\n")
		c.converge()
		testrig.Contains(t, c.get("{.spec.taints}", "node/control-1"), taint)
		c.kubectl("delete", "pod", "db-0")
		c.expectInPod("db-0", "/data/file", "precious")
		testrig.Equal(t, "its Node", c.get("{.spec.nodeName}", "pod/db-0"), "workers-1")
		c.edit("    - {name: workers}\n", "")
		testrig.Lacks(t, c.converge("--allow-delete"), "PersistentVolume")
		c.expectInPod("db-0", "/data/file", "precious")
	})
	c.step("a volume goes with its claim, which needs consent", func(*testing.T) {
		spec := c.read("cluster.yaml")
		c.write("cluster.yaml", spec+"---\n"+claim("scratch", ""))
		c.converge()
		c.eventually("Bound", "get", "pvc", "scratch")
		folder := c.path(c.volumeFolder("default", "scratch"))
		c.write("cluster.yaml", spec)
		c.edit("wait: true", "wait: true, cascade: [Object/PersistentVolumeClaim/default/scratch]")
		testrig.Contains(c.t, c.refused("apply", "--yes"), "--allow-delete")
		c.converge("--allow-delete")
		c.eventually("NotFound", "get", "pv", folder[strings.LastIndex(folder, "/")+1:])
		_, err := os.Stat(folder)
		testrig.Equal(c.t, "whether its folder is left", err == nil, false)
	})
	c.step("only destroy deletes the rest, and it leaves the host's folders whole", func(t *testing.T) {
		c.edit("egress: false", "egress: false\n      defaultStorageClass: false")
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"), "of the claim default/data-db-0")
		testrig.Contains(t, c.ok("destroy", "--yes"), "the data of the claim default/data-db-0")
		left := c.read("src", "page") + " " + c.read("out", "old") + " " + c.read("out", "new")
		testrig.Equal(t, "the host's files", left, "made-anew kept from-the-pod\n")
	})
}
