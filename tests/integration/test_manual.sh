#!/bin/bash
# The manual's links lead somewhere, and the README lists every page.
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"
cd "$source_dir"

links() {
    sed '/^```/,/^```/d' "$1" | { grep -oP '\]\(\K[^):]+(?=\))' || true; }
}

anchors() {
    sed -nE 's/^#+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-'
}

for page in README.md docs/*.md; do
    for link in $(links "$page"); do
        file=$(dirname "$page")/${link%%#*}
        [[ $link != '#'* ]] || file=$page
        [[ -e $file ]] || fail "$page links to $link, which does not exist"
        [[ $link != *'#'* ]] || grep -qxF -- "${link#*#}" <(anchors "$file") ||
            fail "$page links to $link, which is no heading"
    done
done

for page in docs/*.md; do
    expect 0 "]($page)" cat README.md
done
