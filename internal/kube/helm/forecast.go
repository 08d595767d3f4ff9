package helm

import (
	"context"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// renderAhead is render for a cluster that cannot be asked yet, and perhaps with stand-ins for the secrets.
// It returns nil for a chart that fails in a way that the real cluster or the real secrets may prevent.
func (r *renderer) renderAhead(ctx context.Context) (*rendering, variation, error) {
	result, err := r.render(ctx, variation{})
	if err == nil {
		return result, variation{}, nil
	}
	if result == nil || strings.HasPrefix(err.Error(), "parse error") {
		return result, variation{}, err
	}
	everyKind := variation{everyKind: true}
	if lenient, lenientErr := r.render(ctx, everyKind); lenientErr == nil {
		return lenient, everyKind, nil
	}
	unknowns := []string{"lookup "}
	if r.settings.StandIns {
		for path := range r.settings.Secret {
			unknowns = append(unknowns, "."+path)
		}
	}
	// A chart that checks what it gets fails on purpose, or meets a nil. Any other error is the chart's in any cluster.
	isCheck := strings.HasPrefix(err.Error(), "execution error at") || strings.Contains(err.Error(), "nil pointer") ||
		strings.Contains(err.Error(), "error calling")
	if isCheck && failedTemplateUses(r.chart, err, unknowns) {
		return nil, variation{}, nil
	}
	return result, variation{}, err
}

// failedTemplateUses reports whether a template that an error names has any of some words.
func failedTemplateUses(c *chart.Chart, err error, words []string) bool {
	for _, template := range c.Templates {
		uses := func(word string) bool { return strings.Contains(string(template.Data), word) }
		if strings.Contains(err.Error(), c.ChartFullPath()+"/"+template.Name+":") && slices.ContainsFunc(words, uses) {
			return true
		}
	}
	return slices.ContainsFunc(c.Dependencies(), func(dependency *chart.Chart) bool { return failedTemplateUses(dependency, err, words) })
}
