# Installs or upgrades one release, and never uninstalls. Its arguments are further flags for Helm.
set -eu
# Helm is left to finish, or it would leave the release pending.
trap '' TERM INT

if said=$(helm status --namespace "$TARGET_NAMESPACE" -- "$NAME" 2>&1); then
  status=${said#*"STATUS: "}
  status=${status%%[!a-z-]*}
else
  case $said in
    *"release: not found"*) status=absent ;;
    *) echo "$said" >&2; exit 1 ;;
  esac
fi

if [ -e /tmp/again ]; then
  rm /tmp/again
elif [ "$status" = failed ] && [ "$FAILURE_POLICY" = abort ]; then
  helm history --max 1 --namespace "$TARGET_NAMESPACE" -- "$NAME" >&2
  echo "Release $NAME has failed, and its failure policy is abort. Roll it back, or choose retry." >&2
  exit 1
fi

[ ! -e /input/registries.json ] || export HELM_REGISTRY_CONFIG=/input/registries.json
if [ -e /input/repositories.json ]; then
  export HELM_REPOSITORY_CONFIG=/input/repositories.json
  helm repo update >&2
  CHART=source/$CHART
fi

for file in /input/values-*.yaml; do
  [ ! -e "$file" ] || set -- "$@" --values "$file"
done
# What Helm prints on success has the chart's notes, which may show a password.
helm upgrade --install --namespace "$TARGET_NAMESPACE" "$@" -- "$NAME" "$CHART" > /dev/null
echo "Release $NAME is deployed."
