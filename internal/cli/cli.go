// Package cli is planner's command line: flags, prompts and printing. The work is done by the package cluster.
// Results go to stdout; progress, warnings and questions go to stderr.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/cluster"
)

// An app is one run of the program.
type app struct {
	fs             afero.Fs
	stdin          io.Reader
	stdout, stderr io.Writer
	verbose        bool
	// printsEvents has an apply print JSON.
	printsEvents bool

	// view follows the plan that is being applied.
	view progress.View
	// aside, once set, is where another goroutine can write without breaking the live view.
	aside   atomic.Pointer[io.Writer]
	retries retryPrinter
	// opened is the cluster that the command works on, once its spec has been read.
	opened *cluster.Cluster
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{fs: afero.NewOsFs(), stdin: stdin, stdout: stdout, stderr: stderr, retries: retryPrinter{out: stderr}}
}

// An exitCode ends the program with a status and no message.
type exitCode int

func (e exitCode) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// Main runs the program, and returns its exit status.
func Main() int {
	prepareProcess()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs the errors that it also returns.
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	a := newApp(os.Stdin, os.Stdout, os.Stderr)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals) // The next one kills.
		out := *cmp.Or(a.aside.Load(), &a.stderr)
		fmt.Fprintln(out, "\nStopping once the writes in flight have finished. Interrupt again to stop now, which is also safe.")
		interrupt()
	}()
	return a.run(ctx, os.Args[1:])
}

// Run runs one command line.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return newApp(stdin, stdout, stderr).run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(engine.WithReports(ctx, a.retries.print))
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.printError(err)
	return 1
}

// These are the headings of the help.
const (
	writeGroup  = "Write a spec:"
	reviewGroup = "Review and apply it:"
	runGroup    = "Run the cluster:"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "planner",
		Short: "Plan and apply Kubernetes clusters",
		Long: "planner plans and applies Kubernetes clusters. " +
			"The plan is true, and an apply can be killed at any moment and run again.",
		Example:       "  planner init dev\n  planner plan --offline\n  sudo planner apply",
		Version:       thisBuild().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("planner {{.Version}}\n")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "show each change with every field, and each step")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})

	addGroup(root, writeGroup,
		a.initCommand(), a.importCommand(), a.validateCommand(), a.schemaCommand(), a.testCommand(), a.doctorCommand())
	addGroup(root, reviewGroup,
		a.planCommand(), a.whyCommand(), a.graphCommand(), a.renderCommand(), a.applyCommand(), a.destroyCommand(), a.fleetCommand())
	addGroup(root, runGroup,
		a.statusCommand(), a.kubeconfigCommand(), a.outputCommand(), a.sshCommand(), a.logsCommand(), a.stopCommand(),
		a.rotateCommand(), a.snapshotCommand(), a.restoreCommand(), a.storeCommand(), a.unlockCommand())
	root.AddCommand(a.imageCommand(), a.fingerprintCommand(), a.nodeupCommand(), a.versionCommand())
	root.AddCommand(a.controllerCommand())
	a.addProviderCommands(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// parentCommand has a RunE because cobra would otherwise answer a misspelt child with help, and success.
func parentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: children[0].Example,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
