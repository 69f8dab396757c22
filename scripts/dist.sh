#!/bin/sh
# Builds a CLI archive in dist/release for each OS/ARCH argument, and their checksums.
# DIST names another folder than dist.
set -eu
dist=${DIST:-$PWD/dist}
out=$dist/release
rm -rf "$out"
GOBIN=$dist/tools go install github.com/google/go-licenses/v2@v2.0.1
for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	name=amiferry_${VERSION}_${os}_$arch
	mkdir -p "$out/$name"
	cp -R LICENSE README.md docs events "$out/$name" # the manual links to the sample events
	export GOOS="$os" GOARCH="$arch" CGO_ENABLED=0
	go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$out/$name/" ./scripts/amiferry
	# Each platform links its own set of modules. The tool fails on a licence that it does not know or forbids.
	# It tells the standard library by GOROOT, which a toolchain that go downloaded does not share with it.
	GOROOT=$(go env GOROOT) "$dist/tools/go-licenses" save ./scripts/amiferry --ignore "$(go list -m)" --save_path "$out/$name/licenses"
	chmod -R u+w "$out/$name/licenses" # the module cache is read-only
	# The tool leaves out Go's own licence, and a module's second one, such as yaml's for libyaml.
	go list -deps -f '{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}' ./scripts/amiferry |
		sort -u | while read -r module dir; do
		mkdir -p "$out/$name/licenses/$module"
		for file in "$dir"/LICENSE*; do
			[ ! -f "$file" ] || install -m 644 "$file" "$out/$name/licenses/$module"
		done
	done
	if [ "$os" = windows ]; then
		(cd "$out" && zip -qr "$name.zip" "$name")
	else
		tar -C "$out" -czf "$out/$name.tar.gz" "$name"
	fi
	rm -r "${out:?}/$name"
done
cd "$out"
if command -v sha256sum >/dev/null; then sha256sum amiferry_*; else shasum -a 256 amiferry_*; fi >checksums.txt
cat checksums.txt
