// Package cli is planner's command line. Results go to stdout; progress, warnings and questions to stderr.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/text/terminal"
)

// An app is one run of the program.
type app struct {
	fs             afero.Fs
	stdin          io.Reader
	stdout, stderr io.Writer
	verbose        bool
	// events has an apply print JSON.
	events bool
	// aside, once set, is where another goroutine can speak without breaking the live view.
	aside atomic.Pointer[io.Writer]
	// usesHost is set once a local cluster has been opened.
	usesHost bool
}

// exitCode ends the program with a status and no message.
type exitCode int

func (e exitCode) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// Main runs the program, and returns its exit status.
func Main() int {
	machines.RunHelper()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs the errors that it also returns
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	a := &app{fs: afero.NewOsFs(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals) // so that the next one kills
		fmt.Fprintln(*cmp.Or(a.aside.Load(), &a.stderr), "\nStopping once the writes in flight have finished. Interrupt again to stop now, which is also safe.")
		interrupt()
	}()
	return a.run(ctx, os.Args[1:])
}

// Run runs one command line.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return (&app{fs: afero.NewOsFs(), stdin: stdin, stdout: stdout, stderr: stderr}).run(ctx, args)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "planner",
		Short:         "Plan and apply Kubernetes clusters",
		Long:          "planner plans and applies Kubernetes clusters. The plan is true, and an apply can be killed at any moment and run again.",
		Example:       "  planner init dev\n  planner plan --offline\n  sudo planner apply",
		Version:       thisBuild().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("planner {{.Version}}\n")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "show every field and each step")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Write a spec:", a.initCommand(), a.importCommand(), a.validateCommand(), a.schemaCommand(), a.testCommand(), a.doctorCommand())
	group("Review and apply it:", a.planCommand(), a.whyCommand(), a.graphCommand(), a.renderCommand(), a.applyCommand(), a.destroyCommand())
	group("Run the cluster:", a.statusCommand(), a.kubeconfigCommand(), a.wireGuardCommand(), a.sshCommand(), a.logsCommand(),
		a.rotateCommand(), a.snapshotCommand(), a.restoreCommand(), a.storeCommand(), a.unlockCommand())
	root.AddCommand(a.imageCommand(), a.fingerprintCommand(), a.tokenCommand(), a.nodeupCommand(), a.versionCommand())
	return root
}

// parentCommand has a RunE because cobra would otherwise answer a misspelt child with help, and success.
func parentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: children[0].Example, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(engine.WithReports(ctx, a.retryPrinter()))
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if err == nil {
		return 0
	}
	if a.printError(err); a.events {
		progress.Event{Type: "error", Message: err.Error()}.Print(a.stdout)
	}
	if errors.Is(err, fs.ErrPermission) && a.usesHost && runtime.GOOS == "linux" && os.Geteuid() != 0 {
		fmt.Fprintln(a.stderr, "A local cluster's files belong to root: use sudo, or `planner plan --offline`.")
	}
	return 1
}

func (a *app) printError(err error) {
	fmt.Fprintln(a.stderr, "Error:"+indentBelow(terminal.Lines(err.Error())))
}

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, "Warning:", terminal.Lines(warning))
	}
}

func printJSON[Result any](out io.Writer, result Result) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// indentBelow starts a message of several lines on a line of its own, so that they align.
func indentBelow(message string) string {
	if !strings.Contains(message, "\n") {
		return " " + message
	}
	return "\n  " + strings.ReplaceAll(message, "\n", "\n  ")
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
