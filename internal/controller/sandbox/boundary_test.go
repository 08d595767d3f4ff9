package sandbox

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const module = "github.com/planner/planner/"

// roots are the packages that a spec runs through in the controller. The test follows their imports.
var roots = []string{
	"internal/controller/sandbox", "models/kops", "models/eksctl",
	"internal/providers/existing", "internal/providers/aws", "internal/providers/eks", "internal/providers/hetzner",
}

// ambient has, for each library, the names that reach this process's files, variables, programs, identity or network by themselves.
var ambient = map[string]string{
	"os":                                  `.*`,
	"os/exec":                             `.*`,
	"os/user":                             `.*`,
	"io/ioutil":                           `.*`,
	"syscall":                             `Getenv|Environ|Open|Exec|ForkExec`,
	"path/filepath":                       `Glob|Walk.*|EvalSymlinks`,
	"net":                                 `Dial.*|Lookup.*`,
	"net/http":                            `Default.*|Get|Head|Post.*|Transport|Client`,
	"crypto/tls":                          `Dial.*|LoadX509KeyPair`,
	"golang.org/x/crypto/ssh/agent":       `.*`,
	"github.com/spf13/afero":              `NewOsFs|OsFs`,
	"github.com/gofrs/flock":              `New.*`,
	"github.com/aws/aws-sdk-go-v2/config": `LoadDefaultConfig|LoadSharedConfigProfile|NewEnvConfig`,
	"k8s.io/client-go/rest":               `InClusterConfig`,
	"k8s.io/client-go/tools/clientcmd":    `New.*|.*FromFile.*|BuildConfig.*|RESTConfigFrom.*`,
	"helm.sh/helm/v4/pkg/cli":             `.*`,
	"helm.sh/helm/v4/pkg/getter":          `.*`,
	"helm.sh/helm/v4/pkg/downloader":      `.*`,
	"helm.sh/helm/v4/pkg/action":          `NewInstall|NewUpgrade|NewPull.*`,
	"helm.sh/helm/v4/pkg/chart/loader":    `Load|LoadDir|LoadFile|Loader`,
	"helm.sh/helm/v4/pkg/chart/v2/loader": `Load|LoadDir|LoadFile|Loader`,
	"sigs.k8s.io/kustomize/kyaml/filesys": `MakeFsOnDisk`,
	module + "internal/state/environment": `Of`,
}

// harmless are those of the names above that are only types, constants or pure functions.
var harmless = regexp.MustCompile(`^os\.(O_\w+|Err\w+|File|FileInfo|FileMode|Mode\w+|SameFile|Is\w+|PathSeparator|Getpid)$`)

// allowed has each use of such a name, by file, under the reason why a confined cluster gains nothing by it.
var allowed = map[string]string{
	// These make the file systems and the environment.
	"internal/controller/sandbox/sandbox.go":    "afero.NewOsFs",
	"internal/state/environment/aws.go":         "config.LoadDefaultConfig config.LoadSharedConfigProfile net.Dialer",
	"internal/state/environment/aws_login.go":   "config.LoadDefaultConfig",
	"internal/state/environment/environment.go": "os.Getenv os.UserHomeDir",
	"internal/state/environment/network.go":     "http.DefaultTransport http.Transport net.Dialer",

	// These connect through the environment's transport or dialer, or to what those have reached.
	"internal/kube/helm/download_isolated.go":          "http.Client",
	"internal/kube/kubeapi/forward.go":                 "http.Client",
	"internal/kube/kubeapi/kubeconfig_untrusted.go":    "clientcmd.NewNonInteractiveClientConfig",
	"internal/node/assets/published.go":                "http.Client",
	"internal/providers/hetzner/hetznerapi/limiter.go": "http.DefaultTransport",
	"internal/providers/hetzner/hetznerapi/project.go": "http.Client",

	// This reads the kind of terminal for `planner ssh`.
	"internal/node/remote/ssh.go": "os.Getenv",

	// These are never reached for a confined cluster.
	"internal/kube/helm/download.go":      "action.NewInstall cli.New os.ReadFile",
	"internal/kube/kubeapi/kubeconfig.go": "clientcmd.NewDefaultClientConfigLoadingRules clientcmd.NewNonInteractiveClientConfig",

	// These work out a path, which is then opened through a given file system.
	"internal/cluster/request.go":      "os.Executable",
	"internal/state/files/files.go":    "filepath.EvalSymlinks os.Readlink",
	"internal/state/savedplan/keys.go": "os.UserConfigDir",

	// This is for a folder as the store, which a confined cluster cannot have.
	"internal/cluster/locate.go": "filepath.EvalSymlinks",

	// These name this process in a lock or a kubeconfig. A confined cluster has no folder to lock.
	"internal/providers/eks/login.go": "exec.LookPath os.Executable",
	"internal/state/store/lock.go":    "flock.New os.Getenv os.Hostname user.Current",

	// These run only on a cluster's machines.
	"internal/kube/etcd/members.go":      "net.Dialer",
	"internal/node/cni/network.go":       "os.ReadFile os.Stat",
	"internal/node/cni/plugin.go":        "exec.CommandContext exec.ExitError os.Getenv os.ReadDir os.Stat",
	"internal/node/cni/process_other.go": "exec.Cmd",
	"internal/node/cni/process_unix.go":  "exec.Cmd",
	"internal/node/join/join.go":         "tls.Dialer",
}

func TestTheLifecycleReachesTheHostOnlyThroughWhatItIsGiven(t *testing.T) {
	found := map[string]string{}
	visited := map[string]bool{}
	var visit func(dir string)
	visit = func(dir string) {
		if visited[dir] {
			return
		}
		visited[dir] = true
		files, err := filepath.Glob(testrig.Root(dir, "*.go"))
		testrig.Must(t, err)
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			imports, uses := readUses(t, file)
			if len(uses) > 0 {
				found[path.Join(dir, filepath.Base(file))] = strings.Join(uses, " ")
			}
			for _, imported := range imports {
				if inner, isOwn := strings.CutPrefix(imported, module); isOwn {
					visit(inner)
				}
			}
		}
	}
	for _, root := range roots {
		visit(root)
	}
	testrig.Equal(t, "what goes round Options.FS and Options.Environment; use those, or give the reason in this test", found, allowed)
}

// readUses returns a file's imports, and the ambient names that it uses.
func readUses(t *testing.T, name string) (imports, uses []string) {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
	testrig.Must(t, err)
	libraries := map[string]string{}
	for _, spec := range file.Imports {
		imported, err := strconv.Unquote(spec.Path.Value)
		testrig.Must(t, err)
		imports = append(imports, imported)
		if spec.Name != nil {
			libraries[spec.Name.Name] = imported
		} else {
			libraries[path.Base(imported)] = imported
		}
	}
	used := map[string]bool{}
	for node := range ast.Preorder(file) {
		selector, isSelector := node.(*ast.SelectorExpr)
		if !isSelector {
			continue
		}
		qualifier, isName := selector.X.(*ast.Ident)
		if !isName {
			continue
		}
		library := libraries[qualifier.Name]
		use := path.Base(library) + "." + selector.Sel.Name
		if names := ambient[library]; names != "" && regexp.MustCompile("^("+names+")$").MatchString(selector.Sel.Name) {
			used[use] = true
		}
	}
	return imports, slices.DeleteFunc(slices.Sorted(maps.Keys(used)), harmless.MatchString)
}
