package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// checkResult is the one document that check prints, whatever it was given.
type checkResult struct {
	finding.Document
	Groups []eksa.Row `json:"groups,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	var files []string
	var bareMetal eksaFlags
	var onAWS awsCheckFlags
	cmd := &cobra.Command{
		Use:   "check (-f FILE... | --image IMAGE --instance-type TYPE | --kubernetes-version VERSION)",
		Short: "Say whether an image can boot, or an edit is safe, before it is applied",
		Long: `check changes nothing. It asks EC2 whether an image can boot each instance type, for
--image and for the kops instance groups and MachineSets in manifests.

For Karpenter, it says whether each pin exists for --kubernetes-version: the pins of
the live cluster, or of the EC2NodeClasses in manifests.

An EKS Anywhere bare metal cluster is compared with the live one, or with
--current and --hardware-csv. That needs no AWS credentials.

An object that check does not understand is listed as skipped.

Exit status: 0 safe, perhaps with warnings; 1 bad input; 2 do not apply, or
nothing was checked.`,
		Example: `  amiferry check --image ami-0123456789abcdef0 --instance-type c5.large,m5.large --region eu-west-1
  kops get all -o yaml | amiferry check -f -
  amiferry check --cluster shop --kubernetes-version 1.35
  amiferry check -f new.yaml --kubeconfig mgmt.kubeconfig
  amiferry check -f new.yaml --current old.yaml --hardware-csv hardware.csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var result checkResult
			var err error
			// The shell turns -f *.yaml into one flag and some arguments.
			files = append(files, args...)
			switch {
			case len(files) > 0 && onAWS.wantsImage():
				err = errors.New("manifests name their own images and types; give either -f or --image")
			case onAWS.kubernetes != "" && onAWS.wantsImage():
				err = errors.New("--kubernetes-version is for Karpenter's pins; give either that or --image")
			case onAWS.account != "" && len(files) == 0 && !onAWS.wantsImage():
				err = errors.New("--account is for -f and --image; choose a live cluster with --cluster")
			case len(files) > 0:
				result, err = a.checkFiles(cmd.Context(), files, bareMetal, onAWS)
			case onAWS.wantsImage():
				result.Findings, err = a.checkImage(cmd.Context(), onAWS)
			case onAWS.kubernetes != "":
				result.Findings, err = a.checkUpgrade(cmd.Context(), onAWS)
			default:
				err = errors.New("nothing to check; name a manifest with -f FILE, or -f - for standard input, or give --image or --kubernetes-version")
			}
			if err != nil {
				return err
			}
			return a.reportCheck(result.Groups, result.Findings)
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "a manifest `file` to check, or - for standard input; may be repeated")
	bareMetal.register(cmd)
	onAWS.register(cmd)
	return cmd
}

func (a *app) checkFiles(ctx context.Context, files []string, bareMetal eksaFlags, onAWS awsCheckFlags) (result checkResult, err error) {
	if err := stdinOnce(slices.Concat(files, bareMetal.files())); err != nil {
		return result, err
	}
	manifests, err := a.readManifests(files)
	if err != nil {
		return result, err
	}
	if onAWS.kubernetes != "" && !slices.ContainsFunc(manifests, fleet.NeedsTarget) {
		return result, errors.New("--kubernetes-version is for EC2NodeClasses, and the files have none; remove it")
	}
	skipped := slices.DeleteFunc(slices.Clone(manifests), understood)
	// Other objects stay, so that one with a slip in its kind is refused.
	manifests = slices.DeleteFunc(manifests, func(m input.Manifest) bool { return eksa.Knows(m) && !understood(m) })
	if slices.ContainsFunc(manifests, eksa.Knows) {
		if result.Groups, result.Findings, err = a.checkEKSA(ctx, manifests, bareMetal); err != nil {
			return result, err
		}
	}
	findings, err := a.checkAWSManifests(ctx, manifests, onAWS)
	result.Findings = append(result.Findings, findings...)
	// Skipped objects belong to no cluster, so they go above the first cluster's heading.
	result.Findings = slices.Concat(fleet.Skipped(skipped), fleet.NothingChecked(result.Findings), result.Findings)
	return result, err
}

func understood(m input.Manifest) bool {
	return fleet.Knows(m) || eksa.Knows(m) && !m.Unrendered("metadata.name", "spec")
}

func (a *app) reportCheck(groups []eksa.Row, findings []finding.Finding) error {
	if a.output != formatJSON {
		a.printNodeGroups(groups)
		return a.report(findings)
	}
	if err := a.printJSON(checkResult{finding.NewDocument(a.complete(findings)), groups}); err != nil {
		return err
	}
	return outcome(findings)
}
