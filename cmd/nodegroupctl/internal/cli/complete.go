package cli

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cluster"
)

// completionTimeout keeps a cloud that is down from freezing the shell.
const completionTimeout = 3 * time.Second

// inert matches words that mean nothing to a shell or a terminal. Completion
// scripts hand what they get to both.
var inert = regexp.MustCompile(`^\w[\w.:/@+-]*$`)

func completeFlag(cmd *cobra.Command, flag string, values []string) {
	// It fails only for a flag that does not exist.
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func (a *app) completeGroup(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var candidates []candidate
	if len(args) == 0 {
		for _, each := range a.readQuietly(cmd.Context(), nil) {
			candidates = append(candidates, candidate{each.group.Name, each.group.ID, each.group.Cloud + ", target " + count(each.group.TargetSize, "node")})
		}
	}
	return offer(candidates, typed, nil)
}

func (a *app) completeNodes(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeGroup(cmd, args, typed)
	}
	var candidates []candidate
	for _, each := range a.readQuietly(cmd.Context(), args[:1]) {
		for _, node := range each.nodes {
			if !isSlotID(node.ID) {
				candidates = append(candidates, candidate{node.Name, node.ID, string(node.State)})
			}
		}
	}
	return offer(candidates, typed, args[1:])
}

// readQuietly returns what can be had soon. Errors have no place in a completion.
func (a *app) readQuietly(ctx context.Context, args []string) []listed {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	quiet := *a
	quiet.errOut = screen.New(io.Discard)
	// Names need no journal, and a kubeconfig's plugin may open a browser to log in.
	quiet.cluster = cluster.Flags{NoCluster: true}
	// Cobra parses the flags twice when it completes, so each value comes twice.
	quiet.source.Nodes = slices.Compact(slices.Sorted(slices.Values(a.source.Nodes)))
	all, _ := quiet.read(ctx, args)
	return all
}

type candidate struct{ name, id, description string }

// offer completes to a name where that is unique and inert, and else to an ID.
func offer(candidates []candidate, typed string, given []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	uses := map[string]int{}
	for _, c := range candidates {
		uses[c.name]++
	}
	var words []cobra.Completion
	for _, c := range candidates {
		word := c.name
		if uses[word] > 1 || !inert.MatchString(word) || !strings.HasPrefix(word, typed) {
			word = c.id
		}
		if inert.MatchString(word) && strings.HasPrefix(word, typed) && !slices.Contains(given, c.name) && !slices.Contains(given, c.id) {
			words = append(words, cobra.CompletionWithDesc(word, c.description))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
