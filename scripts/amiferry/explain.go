package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/finding/explain"
	"github.com/amiferry/amiferry/shared/input"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain [REASON | CATEGORY]",
		Short: "Say what a finding's reason means, and what to do about it",
		Long: `Say what a reason means, and what to do about it. A reason is the CamelCase word in each
finding and notification. With a category, explain each of its reasons. With neither, list
them all. It needs no config, credentials or network.`,
		Example: `  amiferry explain ImageMissing
  amiferry explain rollout
  amiferry explain -o json`,
		Args: arguments(0, 1, "at most one reason or category"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			all, err := explain.All()
			if err != nil || len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return topics(all), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			all, err := explain.All()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.listReasons(all)
			}
			return a.explainTopic(all, args[0])
		},
	}
}

// topics lists what explain takes.
func topics(all []explain.Category) (names []string) {
	for _, c := range all {
		names = append(append(names, c.Name), reasonNames(c)...)
	}
	return names
}

func reasonNames(c explain.Category) (names []string) {
	for _, e := range c.Reasons {
		names = append(names, string(e.Reason))
	}
	return names
}

func (a *app) listReasons(all []explain.Category) error {
	var entries []explain.Entry
	var paragraphs []string
	for _, c := range all {
		entries = append(entries, c.Reasons...)
		paragraphs = append(paragraphs, a.paint(bold, c.Name)+": "+c.Title+"\n"+finding.Wrap("    ", strings.Join(reasonNames(c), " "), a.width()))
	}
	return a.printReasons(entries, paragraphs)
}

func (a *app) explainTopic(all []explain.Category, topic string) error {
	var entries []explain.Entry
	var paragraphs []string
	for _, c := range all {
		for _, e := range c.Reasons {
			if strings.EqualFold(topic, c.Name) || strings.EqualFold(topic, string(e.Reason)) {
				entries = append(entries, e)
				paragraphs = append(paragraphs, a.paint(bold, string(e.Reason))+" (category "+c.Name+")\n"+
					finding.Wrap("    ", e.Cause, a.width())+finding.Wrap("    what to do: ", e.Cure, a.width()))
			}
		}
	}
	if len(entries) > 0 {
		return a.printReasons(entries, paragraphs)
	}
	if meant, ok := input.Closest(topic, topics(all)); ok {
		return fmt.Errorf("%q is no reason or category; did you mean %q?", topic, meant)
	}
	return fmt.Errorf("%q is no reason or category; list them with amiferry explain", topic)
}

// printReasons prints the entries as JSON, or else the paragraphs.
func (a *app) printReasons(entries []explain.Entry, paragraphs []string) error {
	if a.output == formatJSON {
		return a.printJSON(struct {
			Schema  int             `json:"schema"`
			Reasons []explain.Entry `json:"reasons"`
		}{finding.Schema, entries})
	}
	_, err := io.WriteString(a.stdout, strings.Join(paragraphs, "\n"))
	return err
}
