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

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
)

const markup = `</pre></svg><img src=x onerror="document.title='obeyed'"><script>document.title='obeyed'</script>`

// A drawing is the graph as testdata/drive_page.js measured it.
type drawing struct {
	Boxes, Outside, Overlapping int
	LeastHeight                 float64
	Scrolls                     bool
}

// A pageReview is what testdata/drive_page.js saw of one page in one window.
type pageReview struct {
	Sections, LitBundles, LitTasks, Chosen, Above, Below, Filtered []string
	FirstText, Stroke, Diff, Markup, Title                         string
	Changes, Edges, WithoutCreates, Foreign                        int
	Overview, Bundle, Task                                         drawing
	IsGraphFirst                                                   bool
}

func TestTheHTMLPlanInABrowser(t *testing.T) {
	t.Parallel()
	const (
		role   = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %q, annotations: {note: %q}}}"
		chosen = "aws.LaunchTemplate/general"
	)
	c := &cluster{t: t, dir: t.TempDir()}
	driver := readFile(t, testrig.Root("internal", "testing", "e2e", "testdata", "drive_page.js"))
	pages := registry{"/": `<!DOCTYPE html><iframe></iframe><pre id="seen"></pre><script>` + driver + "</script>"}
	plans := map[string]engine.Plan{}
	for name, groups := range map[string]int{"example": 0, "large": 500} {
		var spec strings.Builder
		spec.WriteString(strings.ReplaceAll(readFile(t, testrig.Root("examples", "aws.yaml")), "203.0.113.0/24", "0.0.0.0/0"))
		for i := range groups {
			fmt.Fprintf(&spec, "    - {name: group%d, min: 1, max: 5, machineType: m7i.large}\n", i)
		}
		c.write("cluster.yaml", spec.String()+fmt.Sprintf(role, "<img src=x>", markup))
		pages["/"+name] = c.ok("plan", "--offline", "-o", "html")
		var plan engine.Plan
		testrig.Must(t, json.Unmarshal([]byte(c.ok("plan", "--offline", "-o", "json")), &plan))
		plans[name] = plan
	}
	server := httptest.NewServer(pages)
	defer server.Close()

	reviews := browse(t, server.URL)
	testrig.Equal(t, "the pages and windows", len(reviews), 4)
	for name, seen := range reviews {
		t.Run(name, func(t *testing.T) {
			plan := plans[strings.Fields(name)[0]]
			testrig.Equal(t, "whether the graph shows at first", seen.IsGraphFirst, false)
			testrig.Equal(t, "the list's sections", seen.Sections, []string{"access", "create"})
			testrig.Contains(t, seen.FirstText, "anyone (0.0.0.0/0) can reach api-public on tcp 443")
			testrig.Equal(t, "the changes in the list", seen.Changes, len(plan.Changes))

			for view, d := range map[string]drawing{"the overview": seen.Overview, "a bundle": seen.Bundle, "a task": seen.Task} {
				if d.Boxes < 5 || d.Outside > 0 || d.Overlapping > 0 || d.Scrolls || d.LeastHeight < 12 {
					t.Errorf("%s does not fit the window, or cannot be read: %+v", view, d)
				}
			}
			testrig.Equal(t, "the colour of a create", seen.Stroke, "rgb(26, 127, 55)")
			testrig.Equal(t, "the boxes that the filter leaves", len(seen.LitBundles), 1)
			testrig.Equal(t, "the tasks that the filter leaves", seen.LitTasks, []string{chosen})
			testrig.Equal(t, "the changes that the filter leaves", seen.Filtered, []string{"+ " + chosen})
			testrig.Equal(t, "the sections with creates hidden", seen.WithoutCreates, 0)

			needs, users := neighboursOf(plan, chosen)
			testrig.Equal(t, "the task that was clicked", seen.Chosen, []string{chosen})
			testrig.Equal(t, "the tasks above it", seen.Above, needs)
			testrig.Equal(t, "the tasks below it", seen.Below, users)
			testrig.Equal(t, "its edges", seen.Edges, len(needs)+len(users))
			testrig.Contains(t, seen.Diff, "+ "+chosen, `"m7i.xlarge"`)

			testrig.Contains(t, seen.Markup, "<img src=x>", "document.title='obeyed'")
			testrig.Equal(t, "the elements that the input made", seen.Foreign, 0)
			testrig.Contains(t, seen.Title, "Plan for shop")
		})
	}
}

func neighboursOf(plan engine.Plan, address engine.Address) (needs, users []string) {
	for _, change := range plan.Changes {
		for _, need := range change.DependsOn {
			if change.Address == address {
				needs = append(needs, string(need))
			}
			if need == address {
				users = append(users, string(change.Address))
			}
		}
	}
	return needs, users
}

func browse(t *testing.T, url string) (reviews map[string]pageReview) {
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
		"--dump-dom", url,
	).Output()
	testrig.Must(t, err)
	report := html.UnescapeString(regexp.MustCompile(`(?s)<pre id="seen">(.*?)</pre>`).FindStringSubmatch(string(dom))[1])
	if err := json.Unmarshal([]byte(report), &reviews); err != nil {
		t.Fatalf("%v: %s", err, report)
	}
	return reviews
}
