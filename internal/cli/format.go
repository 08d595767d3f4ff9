package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// A format is a value of -o.
type format string

const (
	textFormat     format = "text"
	jsonFormat     format = "json"
	markdownFormat format = "markdown"
	htmlFormat     format = "html"
	dotFormat      format = "dot"
	mermaidFormat  format = "mermaid"
)

type formatValue struct {
	chosen  *format
	choices []string
}

func (f formatValue) String() string { return string(*f.chosen) }
func (f formatValue) Type() string   { return strings.Join(f.choices, "|") }

func (f formatValue) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		last := len(f.choices) - 1
		return errors.New("it must be " + strings.Join(f.choices[:last], ", ") + " or " + f.choices[last])
	}
	*f.chosen = format(value)
	return nil
}

// formatFlag adds -o, whose default is the first choice.
func formatFlag(cmd *cobra.Command, choices ...format) *format {
	value := formatValue{chosen: new(choices[0])}
	for _, choice := range choices {
		value.choices = append(value.choices, string(choice))
	}
	cmd.Flags().VarP(value, "output", "o", "the output's format")
	completions := cobra.FixedCompletions(value.choices, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("output", completions) // It fails only for a flag that does not exist.
	return value.chosen
}
