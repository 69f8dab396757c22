// Package explain says what each reason means and what to do about it, for the CLI
// and the reference. The words are the comments on package finding's constants.
package explain

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// Category is the reasons about one subject.
type Category struct {
	Name, Title string
	Reasons     []Entry
}

// Entry explains one reason.
type Entry struct {
	Reason   finding.Reason `json:"reason"`
	Category string         `json:"category"`
	Cause    string         `json:"cause"`
	Cure     string         `json:"cure"`
}

// categories are in the order of the reference: what all platforms share comes first.
var categories = []Category{
	{Name: "rollout", Title: "Rollouts"},
	{Name: "control", Title: "Stopping and hurrying a release"},
	{Name: "gitops", Title: "GitOps"},
	{Name: "nodes", Title: "The images that nodes run"},
	{Name: "image", Title: "Images and instance types"},
	{Name: "launch", Title: "Failed launches"},
	{Name: "copy", Title: "Copies"},
	{Name: "mirror", Title: "Mirrors"},
	{Name: "prune", Title: "Pruning"},
	{Name: "access", Title: "Reaching AWS and clusters"},
	{Name: "setup", Title: "Setting up"},
	{Name: "okd", Title: "OKD"},
	{Name: "karpenter", Title: "Karpenter"},
	{Name: "eks", Title: "EKS node groups"},
	{Name: "kops", Title: "kops"},
	{Name: "eksa", Title: "EKS Anywhere on bare metal"},
	{Name: "azure", Title: "Azure"},
}

// All returns every reason, by category. It leaves out a category that has none.
func All() ([]Category, error) { return read(finding.Declarations) }

func read(source fs.FS) ([]Category, error) {
	paths, err := fs.Glob(source, "*.go")
	if err != nil {
		return nil, err
	}
	all := slices.Clone(categories)
	for _, path := range paths {
		text, err := fs.ReadFile(source, path)
		if err != nil {
			return nil, err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, text, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if err := addBlock(all, decl); err != nil {
				return nil, fmt.Errorf("%s: %w", files.Position(decl.Pos()), err)
			}
		}
	}
	return slices.DeleteFunc(all, func(c Category) bool { return len(c.Reasons) == 0 }), nil
}

// addBlock adds the constants of a const block to the category that its comment names.
func addBlock(all []Category, decl ast.Decl) error {
	block, ok := decl.(*ast.GenDecl)
	if !ok || block.Tok != token.CONST {
		return errors.New("a file of reasons may hold only const blocks")
	}
	i := slices.IndexFunc(all, func(c Category) bool { return block.Doc.Text() == "Category: "+c.Name+"\n" })
	if i < 0 {
		return errors.New(`the block needs a comment such as "// Category: rollout", with one of package explain's categories`)
	}
	for _, spec := range block.Specs {
		constant := spec.(*ast.ValueSpec)
		name := constant.Names[0].Name
		if len(constant.Values) != 1 || !isString(constant.Values[0], name) {
			return fmt.Errorf("%s needs its own name as its value", name)
		}
		cause, cure, ok := strings.Cut(strings.Join(strings.Fields(constant.Doc.Text()), " "), " Cure: ")
		if !ok {
			return fmt.Errorf(`%s needs a comment with its cause, and then a line that starts with "Cure:"`, name)
		}
		all[i].Reasons = append(all[i].Reasons, Entry{Reason: finding.Reason(name), Category: all[i].Name, Cause: cause, Cure: cure})
	}
	return nil
}

func isString(expr ast.Expr, want string) bool {
	literal, ok := expr.(*ast.BasicLit)
	return ok && literal.Value == strconv.Quote(want)
}
