package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/controller"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/text/decode"
)

// controllerFlags are those of the controller's options that need reading first.
type controllerFlags struct {
	input
	controller.Options
	allowedRoles []string
	logLevel     string
}

func (a *app) controllerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Keep the clusters of PlannedCluster resources true to their specs",
		Long: "controller runs on Kubernetes. It plans each PlannedCluster at an interval and when its input changes, " +
			"and applies the plans that are approved.",
		Example: "  planner controller --kubeconfig management.yaml\n" +
			"  planner controller --leader-elect --watch-label-selector shard=a",
		Args: cobra.NoArgs,
	}
	var given controllerFlags
	given.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := a.controllerOptions(given)
		if err != nil {
			return err
		}
		server, err := given.server()
		if err != nil {
			return err
		}
		// Helm writes to the default loggers, where it may quote a value, and nothing would redact that.
		slog.SetDefault(slog.New(slog.DiscardHandler))
		return controller.Run(cmd.Context(), server, options)
	}
	return cmd
}

func (f *controllerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the cluster that holds the resources (default: the one that this pod runs in)")
	flags.BoolVar(&f.LeaderElect, "leader-elect", false, "have the replicas of a shard choose one to do the work")
	flags.StringVar(&f.LeaderElectionNamespace, "leader-election-namespace", "", "where the election's Lease is (default: this pod's)")
	flags.StringVar(&f.Selector, "watch-label-selector", "", "work only on the resources whose labels match, as one shard")
	flags.IntVar(&f.ConcurrentPlans, "concurrent-plans", controller.DefaultConcurrentPlans,
		"how many plans run at once; clusters that could not be reached have as many of their own")
	flags.IntVar(&f.ConcurrentApplies, "concurrent-applies", controller.DefaultConcurrentApplies, "how many applies run at once")
	flags.DurationVar(&f.PlanTimeout, "plan-timeout", controller.DefaultPlanTimeout, "how long one plan may take")
	flags.StringVar(&f.MetricsAddress, "metrics-addr", ":8080", "where to serve /metrics; empty or 0 for nowhere")
	flags.StringVar(&f.HealthAddress, "health-addr", ":8081", "where to serve /healthz and /readyz; empty or 0 for nowhere")
	flags.StringArrayVar(&f.allowedRoles, "allow-role", nil, "let a namespace's resources assume a role, as `NAMESPACE=ARN`; repeatable")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info or error")
	f.assetsFlag(cmd)
	f.nodeupFlag(cmd)
}

func (a *app) controllerOptions(given controllerFlags) (controller.Options, error) {
	options := given.Options
	options.Cluster = given.options
	options.Cluster.Providers = providers()
	options.Cluster.Formats = formats()
	if options.ConcurrentPlans < 1 || options.ConcurrentApplies < 1 || options.PlanTimeout <= 0 {
		return options, errors.New("--concurrent-plans, --concurrent-applies and --plan-timeout must be more than zero")
	}
	if options.LeaderElect && options.LeaderElectionNamespace == "" && given.kubeconfig != "" {
		return options, errors.New("with --kubeconfig, --leader-elect needs --leader-election-namespace")
	}
	if options.MetricsAddress == "0" {
		options.MetricsAddress = ""
	}

	options.AllowedRoles = map[string][]string{}
	for _, allowed := range given.allowedRoles {
		namespace, role, _ := strings.Cut(allowed, "=")
		if len(validation.IsDNS1123Label(namespace)) > 0 || !strings.HasPrefix(role, "arn:") {
			return options, fmt.Errorf("--allow-role: %q is not NAMESPACE=ARN", allowed)
		}
		options.AllowedRoles[namespace] = append(options.AllowedRoles[namespace], role)
	}

	level, known := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "error": slog.LevelError}[given.logLevel]
	if !known {
		suggestion := decode.Suggest(given.logLevel, "debug", "info", "error")
		return options, fmt.Errorf("--log-level: there is no level %q; %s", given.logLevel, suggestion)
	}
	options.Logger = logr.FromSlogHandler(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level}))
	return options, nil
}

// server does not fall back on the user's current context, in which a controller should not start by accident.
func (f *controllerFlags) server() (*rest.Config, error) {
	if f.kubeconfig != "" {
		config, _, err := kubeapi.FromKubeconfig(f.kubeconfig, "")
		return config, err
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("this is not a pod; pass --kubeconfig to say which cluster holds the resources")
	}
	return config, err
}
