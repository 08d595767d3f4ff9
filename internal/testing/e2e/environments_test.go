//go:build e2e && linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const (
	shopImage  = "localhost/shop:dev"
	ordersPage = "/cgi-bin/orders"
)

// TestTheDevEnvironmentOfTheExample does what docs/environments.md shows, with the example's own files.
func TestTheDevEnvironmentOfTheExample(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	port := testrig.FreePort(t)
	testrig.Must(t, os.CopyFS(c.path("example"), os.DirFS(testrig.Root("examples", "environments"))))
	const app = "example/base/app/shop.yaml"
	c.write(app, strings.Replace(c.read(app), "port: 8080", fmt.Sprint("port: ", port), 1))
	c.write("cluster.yaml", "{apiVersion: planner/v1, kind: Cluster, extends: example/dev/cluster.yaml, metadata: {name: "+c.name+"}}")
	c.write("shop.tar", string(c.buildShopImage("first")))

	c.step("there is nothing to load into before the first apply", func(t *testing.T) {
		testrig.Contains(t, c.refused("image", "load", "shop.tar"), "there is no cluster")
		c.converge()
		testrig.Equal(t, "the chart's schedule", c.get("{.spec.schedule}", "-n", "shop", "cronjob/report"), "*/10 * * * *")
	})
	c.step("a broken tarball changes nothing", func(t *testing.T) {
		whole := c.read("shop.tar")
		c.write("short.tar", whole[:len(whole)/2])
		testrig.Contains(t, c.refused("image", "load", "short.tar"), "short.tar was not loaded: it is cut short or damaged in layer.tar")
		// Only containerd finds out that a file cannot lie inside another.
		layer := testrig.Tarball(t, map[string]string{"file": "text", "file/inside/deeper": "text"})
		c.write("refused.tar", string(testrig.Tarball(t, testrig.ImageFiles(shopImage, layer))))
		testrig.Contains(t, c.refused("image", "load", "refused.tar"), "could not import it")
		testrig.Equal(t, "the loaded images", c.ok("image", "list"), "")
		testrig.Lacks(t, c.ssh("workers-1", "ctr -n k8s.io images list -q"), shopImage)
	})
	c.step("a loaded image runs, replaces no machine, and is reached from the host", func(t *testing.T) {
		machines := c.pids()
		testrig.Equal(t, "the names", c.ok("image", "load", "shop.tar"), shopImage+"\n")
		c.ok("plan", "--detailed-exitcode")
		testrig.Equal(t, "the machines", c.pids(), machines)
		expectServed(t, port, ordersPage, "Orders in development")
		response, err := http.Post("http://"+onLoopback(port)+ordersPage, "text/plain", strings.NewReader("three teapots"))
		testrig.Must(t, err)
		testrig.Must(t, response.Body.Close())
		expectServed(t, port, ordersPage, "three teapots")
	})
	c.step("an image that containerd refuses leaves the earlier one of its name", func(t *testing.T) {
		const list = "ctr -n k8s.io images list name==" + shopImage
		before := c.ssh("workers-1", list)
		testrig.Contains(t, c.refused("image", "load", "refused.tar"), "could not import it")
		testrig.Equal(t, "the image", c.ssh("workers-1", list), before)
	})
	c.step("new workers get the last image of a name, and the volume", func(t *testing.T) {
		c.loadFromStdin(c.buildShopImage("second"))
		c.converge("--replace", "workers")
		expectServed(t, port, "/build", "second")
		expectServed(t, port, ordersPage, "three teapots")
		testrig.Equal(t, "the tarballs that are kept", c.ssh("workers-1", "ls /mnt/planner-mirror/loaded | wc -l"), "1")
	})
	c.step("the data outlasts a stop, and an image loaded meanwhile arrives", func(t *testing.T) {
		c.stop()
		expectClosed(t, port)
		c.loadFromStdin(c.buildShopImage("third"))
		c.resume()
		expectServed(t, port, "/build", "third")
		expectServed(t, port, ordersPage, "three teapots")
	})
	c.step("an image is forgotten", func(t *testing.T) {
		testrig.Contains(t, c.refused("image", "forget", "localhost/other:dev"), "no image")
		c.ok("image", "forget", shopImage)
		testrig.Equal(t, "the loaded images", c.ok("image", "list"), "")
	})
}

// buildShopImage does what the example's Dockerfile says, without Docker, and adds a page that names the build.
func (c *cluster) buildShopImage(build string) []byte {
	c.write("example/image/www/build", build)
	const script = `tar -xf busybox.tar layer.tar && tar -rf layer.tar --mode=go+rX -C example/image www && cat layer.tar`
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = c.dir
	layer, err := cmd.Output()
	testrig.Must(c.t, err)
	return testrig.Tarball(c.t, testrig.ImageFiles(shopImage, layer))
}

// loadFromStdin compresses the tarball, as people do on its way through a pipe.
func (c *cluster) loadFromStdin(tarball []byte) {
	c.t.Helper()
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(tarball)
	testrig.Must(c.t, err)
	testrig.Must(c.t, writer.Close())
	cmd := c.command("image", "load", "-")
	cmd.Stdin = &compressed
	if output, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("planner image load: %v\n%s", err, output)
	}
}
