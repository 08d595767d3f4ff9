package userconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
)

// extensionName is where an entry has its mark. kubectl keeps extensions when it rewrites a file.
const extensionName = "planner"

// A mark says which merge added an entry. It is zero for an entry that is someone else's.
type mark struct {
	Owner   string `json:"cluster"`
	Context string `json:"context"`
}

type extensions = map[string]runtime.Object

func markOf(found extensions) (m mark) {
	if extension, isRaw := found[extensionName].(*runtime.Unknown); isRaw {
		_ = json.Unmarshal(extension.Raw, &m) // An extension of another form is no mark.
	}
	return m
}

func (m mark) extensions() extensions {
	raw, _ := json.Marshal(m) // It has only strings.
	return extensions{extensionName: &runtime.Unknown{Raw: raw, ContentType: runtime.ContentTypeJSON}}
}

// entries are what one merge adds.
type entries struct {
	config *clientapi.Config
	mark   mark
}

// entriesOf names the user after the context, since a name such as ada would be the same for every cluster.
func entriesOf(request Merge) (entries, error) {
	issued, err := clientcmd.Load(request.Kubeconfig)
	if err != nil {
		return entries{}, err
	}
	usual := issued.CurrentContext
	if request.User != "" { // It must not take the place of the administrator's.
		usual = request.User + "@" + usual
	}
	main := cmp.Or(request.Context, usual)
	added := entries{config: clientapi.NewConfig(), mark: mark{Owner: request.Owner, Context: main}}
	for name, context := range issued.Contexts {
		switch {
		case name == issued.CurrentContext:
			name = main
		case main != issued.CurrentContext:
			name = main + "-" + name
		}
		server, login := issued.Clusters[context.Cluster], issued.AuthInfos[context.AuthInfo]
		server.Extensions, login.Extensions = added.mark.extensions(), added.mark.extensions()
		added.config.Clusters[name] = server
		added.config.AuthInfos[main] = login
		added.config.Contexts[name] = &clientapi.Context{Cluster: name, AuthInfo: main, Extensions: added.mark.extensions()}
	}
	return added, nil
}

// checkNames returns an error if a file has someone else's entry under one of the names.
func (e entries) checkNames(in file) error {
	check := func(sort, name string, found extensions) error {
		switch owner := markOf(found).Owner; owner {
		case e.mark.Owner:
			return nil
		case "":
			return fmt.Errorf("%s has a %s named %q that planner did not add; %w", in.path, sort, name, ErrTaken)
		default:
			return fmt.Errorf("%s has a %s named %q that is for another cluster (%s); %w", in.path, sort, name, owner, ErrTaken)
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(e.config.Contexts)) {
		if context := in.config.Contexts[name]; context != nil {
			errs = append(errs, check("context", name, context.Extensions))
		}
		if server := in.config.Clusters[name]; server != nil {
			errs = append(errs, check("cluster", name, server.Extensions))
		}
	}
	if login := in.config.AuthInfos[e.mark.Context]; login != nil {
		errs = append(errs, check("user", e.mark.Context, login.Extensions))
	}
	return cmp.Or(errs...)
}

// addTo keeps the namespace and the proxy that the user has given to the earlier entries.
func (e entries) addTo(config *clientapi.Config) {
	added := e.config.DeepCopy()
	for name, context := range added.Contexts {
		if earlier := config.Contexts[name]; earlier != nil && markOf(earlier.Extensions) == e.mark {
			context.Namespace = earlier.Namespace
		}
		if earlier := config.Clusters[name]; earlier != nil && markOf(earlier.Extensions) == e.mark {
			added.Clusters[name].ProxyURL = earlier.ProxyURL
		}
	}
	e.removeFrom(config)
	maps.Copy(config.Contexts, added.Contexts)
	maps.Copy(config.Clusters, added.Clusters)
	maps.Copy(config.AuthInfos, added.AuthInfos)
}

// removeFrom removes what has one of the names, and what an earlier merge of this context added under any other.
func (e entries) removeFrom(config *clientapi.Config) {
	removeMarked(config, func(m mark) bool { return m == e.mark })
	for name := range e.config.Contexts {
		delete(config.Contexts, name)
		delete(config.Clusters, name)
	}
	delete(config.AuthInfos, e.mark.Context)
}

func removeMarked(config *clientapi.Config, matches func(mark) bool) {
	maps.DeleteFunc(config.Contexts, func(_ string, c *clientapi.Context) bool { return matches(markOf(c.Extensions)) })
	maps.DeleteFunc(config.Clusters, func(_ string, c *clientapi.Cluster) bool { return matches(markOf(c.Extensions)) })
	maps.DeleteFunc(config.AuthInfos, func(_ string, a *clientapi.AuthInfo) bool { return matches(markOf(a.Extensions)) })
}
