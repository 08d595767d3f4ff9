//go:build e2e && linux

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

const markup = `</pre></svg><img src=x onerror="document.title='obeyed'"><script>document.title='obeyed'</script>`

// driver uses the page in a frame, and prints what it saw.
const driver = `<iframe src="/plan" width="1400" height="900"></iframe><pre id="seen"></pre><script>
onload = async () => {
  const frame = frames[0], page = frame.document, all = (selector) => [...page.querySelectorAll(selector)];
  const lit = () => all("svg a:not(.faded) title").map((title) => title.textContent);
  const diff = () => all("aside pre").filter((pre) => pre.checkVisibility()).map((pre) => pre.textContent).join("");
  const seen = { tasks: lit().length, edges: all("path").length, before: diff() };
  seen.fill = frame.getComputedStyle(all("a.create rect")[0]).stroke;
  const filter = page.querySelector("#filter");
  filter.value = "launchtemplate m7i.xlarge";
  filter.dispatchEvent(new Event("input", { bubbles: true }));
  seen.filtered = lit();
  const moved = new Promise((done) => frame.addEventListener("hashchange", done));
  all("svg a:not(.faded) rect")[0].dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  await moved;
  seen.after = diff();
  seen.chosenEdges = all("path.chosen").length;
  page.querySelector("input[value=create]").click();
  seen.withoutCreates = lit().length;
  seen.text = page.body.textContent;
  seen.foreign = all("img, script, link").length - 1;
  seen.title = page.title;
  document.querySelector("#seen").textContent = JSON.stringify(seen);
};
</script>`

func TestTheHTMLPlanInABrowser(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir()}
	const role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %q, annotations: {note: %q}}}"
	c.write("cluster.yaml", readFile(t, testrig.Root("examples", "aws.yaml"))+fmt.Sprintf(role, "<img src=x>", markup))
	server := httptest.NewServer(registry{"/": "<!DOCTYPE html>" + driver, "/plan": c.ok("plan", "--offline", "-o", "html")})
	defer server.Close()

	browser, _ := exec.LookPath("google-chrome")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, cmp.Or(browser, "chromium"),
		"--headless",
		"--no-sandbox", // These tests run as root.
		"--disable-gpu",
		"--disable-quic",
		"--no-first-run",
		"--disable-background-networking",
		"--disable-component-update",
		"--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+t.TempDir(),
		"--virtual-time-budget=20000",
		"--dump-dom", server.URL,
	).Output()
	testrig.Must(t, err)
	var seen struct {
		Tasks, Edges, ChosenEdges, WithoutCreates, Foreign int
		Fill, Before, After, Text, Title                   string
		Filtered                                           []string
	}
	report := regexp.MustCompile(`(?s)<pre id="seen">(.*?)</pre>`).FindStringSubmatch(string(dom))[1]
	testrig.Must(t, json.Unmarshal([]byte(html.UnescapeString(report)), &seen))

	graph := c.ok("graph", "-o", "mermaid")
	testrig.Equal(t, "the tasks", seen.Tasks, strings.Count(graph, `["`))
	testrig.Equal(t, "the edges", seen.Edges, strings.Count(graph, "-->"))
	testrig.Equal(t, "the colour of a create", seen.Fill, "rgb(26, 127, 55)")
	testrig.Equal(t, "what the filter leaves", seen.Filtered, []string{"aws.LaunchTemplate/general"})
	testrig.Equal(t, "the diff before a click", seen.Before, "")
	testrig.Contains(t, seen.After, "+ aws.LaunchTemplate/general", `"m7i.xlarge"`)
	testrig.Equal(t, "whether its edges stand out", seen.ChosenEdges > 0, true)
	testrig.Equal(t, "the tasks with creates hidden", seen.WithoutCreates, 0)
	testrig.Contains(t, seen.Text, "<img src=x>", "document.title='obeyed'")
	testrig.Equal(t, "the elements that the input made", seen.Foreign, 0)
	testrig.Contains(t, seen.Title, "Plan for shop")
}
