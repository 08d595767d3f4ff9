package userconfig_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/userconfig"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
)

const theirs = `apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: "https://work.test", certificate-authority: certs/ca.crt}}]
users: [{name: work, user: {token: theirs, extensions: [{name: other-tool, extension: {kept: true}}]}}]
contexts: [{name: work, context: {cluster: work, user: work, namespace: shop}}]
`

// issued returns the request for a cluster named dev, with a context for each of some more servers.
func issued(t *testing.T, token string, more ...string) userconfig.Merge {
	server := &clientapi.Cluster{Server: "https://dev.test"}
	config, err := kubeapi.WriteKubeconfig("dev", "dev-admin", server, &clientapi.AuthInfo{Token: token})
	testrig.Must(t, err)
	servers := map[string]string{}
	for _, name := range more {
		servers[name] = "https://" + name + ".test"
	}
	config, err = kubeapi.WithServers(config, servers)
	testrig.Must(t, err)
	return userconfig.Merge{Kubeconfig: config, Owner: "ours"}
}

func listed(t *testing.T, paths ...string) userconfig.Files {
	variables := map[string]string{"KUBECONFIG": strings.Join(paths, string(filepath.ListSeparator))}
	files, err := userconfig.Find(afero.NewOsFs(), environment.Of(variables))
	testrig.Must(t, err)
	return files
}

func merge(t *testing.T, files userconfig.Files, request userconfig.Merge) userconfig.Merged {
	t.Helper()
	merged, err := files.Merge(request)
	testrig.Must(t, err)
	return merged
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	testrig.Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	testrig.Must(t, err)
	return string(data)
}

func load(t *testing.T, path string) *clientapi.Config {
	config, err := clientcmd.Load([]byte(read(t, path)))
	testrig.Must(t, err)
	return config
}

func contextsIn(t *testing.T, path string) []string {
	return slices.Sorted(maps.Keys(load(t, path).Contexts))
}

// currentToken returns what kubectl would log in with.
func currentToken(t *testing.T, paths ...string) string {
	config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	testrig.Must(t, err)
	return config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Token
}

func TestAContextIsAddedRefreshedAndRemoved(t *testing.T) {
	path := write(t, theirs)
	original, files := load(t, path), listed(t, path)
	testrig.Equal(t, "the merge", merge(t, files, issued(t, "one", "cp-1", "cp-2")), userconfig.Merged{Context: "dev", Path: path})
	testrig.Equal(t, "the contexts", contextsIn(t, path), []string{"cp-1", "cp-2", "dev", "work"})
	testrig.Equal(t, "the token", currentToken(t, path), "one")

	edited := load(t, path)
	edited.Contexts["dev"].Namespace = "web"
	edited.CurrentContext = "work"
	testrig.Must(t, clientcmd.WriteToFile(*edited, path))
	testrig.Equal(t, "whether it was refreshed", merge(t, files, issued(t, "two", "cp-1")).Refreshed, true)
	testrig.Equal(t, "the contexts", contextsIn(t, path), []string{"cp-1", "dev", "work"})
	testrig.Equal(t, "the token", currentToken(t, path), "two")
	testrig.Equal(t, "the namespace", load(t, path).Contexts["dev"].Namespace, "web")

	limited := issued(t, "ada's")
	limited.User = "ada"
	testrig.Equal(t, "the context", merge(t, files, limited).Context, "ada@dev")
	testrig.Equal(t, "the administrator's token", load(t, path).AuthInfos["dev"].Token, "two")

	removed, err := files.Remove("another")
	testrig.Must(t, err)
	testrig.Equal(t, "what is removed for another cluster", removed, nil)
	removed, err = files.Remove("ours")
	testrig.Must(t, err)
	testrig.Equal(t, "what is removed", removed, []string{"ada@dev", "cp-1", "dev"})
	original.CurrentContext = ""
	want, err := clientcmd.Write(*original)
	testrig.Must(t, err)
	testrig.Equal(t, "the file", read(t, path), string(want))
	testrig.Contains(t, read(t, path), "certificate-authority: certs/ca.crt", "kept: true")
	left, _ := os.ReadDir(filepath.Dir(path))
	testrig.Equal(t, "the number of files", len(left), 1)
}

func TestAnothersEntryIsReplacedOnlyByForce(t *testing.T) {
	for sort, entry := range map[string]string{
		"context": "contexts: [{name: dev, context: {cluster: x, user: x}}]",
		"cluster": "clusters: [{name: dev, cluster: {server: x}}]",
		"user":    "users: [{name: dev, user: {token: theirs}}]",
	} {
		first, second := write(t, theirs), write(t, entry)
		files, request := listed(t, first, second), issued(t, "one")
		_, err := files.Merge(request)
		testrig.Fails(t, err, second+" has a "+sort+` named "dev" that planner did not add`)
		testrig.Equal(t, "whether the name is taken", errors.Is(err, userconfig.ErrTaken), true)
		testrig.Equal(t, "the files", read(t, first)+read(t, second), theirs+entry)

		request.Context = "other"
		merge(t, files, request)
		testrig.Equal(t, "the second file", read(t, second), entry)
		request = issued(t, "two")
		request.Force = true
		merge(t, files, request)
		testrig.Equal(t, "the token", currentToken(t, first, second), "two")

		request.Owner, request.Force = "namesake", false
		_, err = files.Merge(request)
		testrig.Fails(t, err, "is for another cluster (ours)")
	}
}

func TestTheFileIsChosenAsKubectlDoes(t *testing.T) {
	dir := t.TempDir()
	missing, last := filepath.Join(dir, "missing"), filepath.Join(dir, "new", "last")
	testrig.Equal(t, "the file, if none exists", merge(t, listed(t, missing, "", last), issued(t, "one")).Path, last)

	first := write(t, theirs)
	testrig.Equal(t, "the file, if one has the context", merge(t, listed(t, missing, first, last), issued(t, "two")).Path, last)
	testrig.Equal(t, "the first file's contexts", contextsIn(t, first), []string{"work"})
	testrig.Equal(t, "the token", currentToken(t, missing, first, last), "two")
	_, err := listed(t, missing, first, last).Remove("ours")
	testrig.Must(t, err)
	testrig.Equal(t, "the current context", load(t, first).CurrentContext, "")

	link := filepath.Join(dir, "link")
	testrig.Must(t, os.Symlink(first, link))
	for _, token := range []string{"three", "four"} {
		testrig.Equal(t, "the file, if some exist", merge(t, listed(t, missing, link, first, last), issued(t, token)).Path, link)
		testrig.Equal(t, "the token behind the link", currentToken(t, first), token)
	}

	home, err := userconfig.Find(afero.NewOsFs(), environment.Of(map[string]string{"HOME": dir}))
	testrig.Must(t, err)
	_, err = home.Remove("ours")
	testrig.Must(t, err)
	_, err = os.Stat(filepath.Join(dir, ".kube"))
	testrig.Equal(t, "whether a removal leaves the folder unmade", errors.Is(err, os.ErrNotExist), true)
	testrig.Equal(t, "the file, without the variable", merge(t, home, issued(t, "five")).Path, filepath.Join(dir, ".kube", "config"))
}

func TestAFileThatCannotBeKeptWholeIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"clusters: [":                           "is not a valid kubeconfig",
		"{apiVersion: v1, kind: Pod}":           "is not a valid kubeconfig",
		"shopping: [milk]":                      `unknown field "shopping"`,
		theirs + "---\n" + theirs:               "a second document begins on line 7",
		theirs + "users: [{name: b, user: {}}]": `"users" already set`,
	} {
		path := write(t, text)
		_, err := listed(t, path).Merge(issued(t, "one"))
		testrig.Fails(t, err, path, want)
		testrig.Equal(t, "the file", read(t, path), text)
	}
	for _, text := range []string{"", "# nothing yet\n", "---\n" + theirs + "---\n"} {
		merge(t, listed(t, write(t, text)), issued(t, "one"))
	}
}

func TestMergesTakeKubectlsLock(t *testing.T) {
	path := write(t, theirs)
	var merges sync.WaitGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		files, request := listed(t, path), issued(t, name)
		request.Context = name
		merges.Go(func() {
			if _, err := files.Merge(request); err != nil {
				t.Error(err)
			}
		})
	}
	merges.Wait()
	testrig.Equal(t, "the contexts", contextsIn(t, path), []string{"a", "b", "c", "d", "work"})

	testrig.Must(t, os.WriteFile(path+".lock", nil, 0o600))
	_, err := listed(t, path).Merge(issued(t, "one"))
	testrig.Fails(t, err, path+".lock says that another program is writing")
}

// FuzzMerge checks that a merge keeps each of the user's entries as it is, and that one which fails leaves the file alone.
func FuzzMerge(f *testing.F) {
	f.Add(theirs)
	f.Add("\ufeff" + strings.ReplaceAll(theirs, "\n", "\r\n") + "preferences: {colors: true}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		fsys := afero.NewMemMapFs()
		testrig.Must(t, afero.WriteFile(fsys, "/config", []byte(text), 0o600))
		files, err := userconfig.Find(fsys, environment.Of(map[string]string{"KUBECONFIG": "/config"}))
		testrig.Must(t, err)
		_, mergeErr := files.Merge(issued(t, "ours"))
		written, err := afero.ReadFile(fsys, "/config")
		testrig.Must(t, err)
		if mergeErr != nil {
			testrig.Equal(t, "the file after a failure", string(written), text)
			return
		}
		before, err := clientcmd.Load([]byte(text))
		testrig.Must(t, err)
		after, err := clientcmd.Load(written)
		testrig.Must(t, err)
		testrig.Equal(t, "the current context", after.CurrentContext, "dev")
		after.CurrentContext = before.CurrentContext
		delete(after.Contexts, "dev")
		delete(after.Clusters, "dev")
		delete(after.AuthInfos, "dev")
		want, err := clientcmd.Write(*before)
		testrig.Must(t, err)
		got, err := clientcmd.Write(*after)
		testrig.Must(t, err)
		testrig.Equal(t, "the rest of the file", string(got), string(want))
	})
}
