"""`latent_mode` in each target language, where it has no closed form.

Each independent group takes its own damped Newton steps. Unless h is concave, each latent is then scanned on a
geometric grid about the best point and about 0, as are all of them together, and Newton's method restarts from the
highest local maxima of each scan. A group keeps the highest point, which must be a regular maximum, or else the result
is NaN. Blocks of more than 50 latents restart only from a scan point that is already higher.
"""

NUMPY = '''\
@np.errstate(all="ignore")
def maximise_locally(parameters, latents, data):
    """Newton's method from a k x G array. Returns it moved, each group's h, and whether that is a regular maximum."""
    heights = np.fmax(group_h(parameters, latents.ravel(), data), -np.inf)
    is_active, is_maximum = np.isfinite(heights), np.full(len(heights), False)
    for _ in range(500):
        gradient = score(parameters, latents.ravel(), data)[1].reshape(latents.shape)
        information = -hessian(parameters, latents.ravel(), data)[2]
        is_active &= np.isfinite(gradient.sum(axis=0) + information.sum(axis=(1, 2)))
        # Taking the absolute curvatures makes each step ascend, even where h is not concave.
        curvatures, axes = np.linalg.eigh(np.where(is_active[:, None, None], information, 0))
        along = np.einsum("gji,jg->gi", axes, gradient) / np.maximum(abs(curvatures), 1e-100)
        step = np.where(is_active, np.einsum("gij,gj->ig", axes, along), 0)
        decrement = (step * gradient).sum(axis=0)
        floor = heights - (1e-6 + 1e-14 * abs(heights)) * (decrement < 1e-4)
        for _ in range(250):
            heights = np.fmax(group_h(parameters, (latents + step).ravel(), data), -np.inf)
            if not (is_lower := is_active & (heights < floor)).any():
                break
            step[:, is_lower] /= 4
        is_maximum |= is_active & (decrement < 1e-14) & (curvatures.min(axis=1) > 0)
        is_active &= (decrement >= 1e-14) & (latents + step != latents).any(axis=0)
        latents = latents + step
        if not is_active.any():
            break
    return latents, heights, is_maximum


@np.errstate(all="ignore")
def latent_mode(parameters, data):
    """The latents that maximise h. NaN if the highest point found is not an interior maximum."""
    start = latent_start(parameters, data).reshape(-1, group_count(data))
    best, heights, is_maximum = maximise_locally(parameters, start, data)
    distances = 10 ** (np.arange(-48, 97) / 12)
    offsets = np.concatenate([-distances[::-1], [0], distances])
    directions = [*np.eye(len(best)), np.ones(len(best))][: len(best) + (len(best) > 1)]
    for _ in range(0 if is_concave_in_latents() else 10):
        previous = heights
        for direction, from_zero in ((each[:, None], flag) for each in directions for flag in (False, True)):
            origin = best * (1 - direction) if from_zero else best
            scan = np.fmax([group_h(parameters, (origin + t * direction).ravel(), data) for t in offsets], -np.inf)
            peaks = np.full(scan.shape, -np.inf)
            peaks[1:-1] = np.where((scan[1:-1] > scan[:-2]) & (scan[1:-1] >= scan[2:]), scan[1:-1], -np.inf)
            for indices in np.argsort(-peaks, axis=0)[:6]:
                is_start = peaks[indices, np.arange(len(heights))] > (heights if len(best) > 50 else -np.inf)
                if not is_start.any():
                    break
                start = np.where(is_start, origin + offsets[indices] * direction, best)
                latents, values, is_regular = maximise_locally(parameters, start, data)
                tolerance = 1e-9 + 1e-13 * abs(values)
                is_better = values > heights + np.where(is_regular & ~is_maximum, -tolerance, tolerance)
                best, heights = np.where(is_better, latents, best), np.where(is_better, values, heights)
                is_maximum = np.where(is_better, is_regular, is_maximum)
        if (heights == previous).all():
            break
    return best.ravel() + (0 if is_maximum.all() else np.nan)'''

R = """\
# Newton's method from a G x k matrix. Returns it moved, each group's h, and whether that is a regular maximum.
maximise_locally <- function(parameters, latents, data) {
  heights <- pmax(group_h(parameters, latents, data), -Inf, na.rm = TRUE)
  is_active <- is.finite(heights)
  is_maximum <- logical(length(heights))
  for (iteration in 1:500) {
    gradient <- matrix(score(parameters, latents, data)$in_latents, nrow(latents))
    information <- -hessian(parameters, latents, data)$latent_blocks
    is_active <- is_active & is.finite(rowSums(gradient) + rowSums(information))
    gradient[!is_active, ] <- 0
    step <- gradient
    for (group in which(is_active)) {
      # Taking the absolute curvatures makes each step ascend, even where h is not concave.
      block <- eigen(matrix(information[group, , ], ncol(step)), symmetric = TRUE)
      along <- crossprod(block$vectors, gradient[group, ]) / pmax(abs(block$values), 1e-100)
      step[group, ] <- block$vectors %*% along
      is_maximum[group] <- sum(step[group, ] * gradient[group, ]) < 1e-14 && min(block$values) > 0
    }
    decrement <- rowSums(step * gradient)
    lowest <- heights - (1e-6 + 1e-14 * abs(heights)) * (decrement < 1e-4)
    for (attempt in 1:250) {
      heights <- pmax(group_h(parameters, latents + step, data), -Inf, na.rm = TRUE)
      is_lower <- is_active & heights < lowest
      if (!any(is_lower)) break
      step[is_lower, ] <- step[is_lower, ] / 4
    }
    is_active <- is_active & decrement >= 1e-14 & rowSums(latents + step != latents) > 0
    latents <- latents + step
    if (!any(is_active)) break
  }
  list(latents = latents, heights = heights, is_maximum = is_maximum)
}

# The latents that maximise h. NaN if the highest point found is not an interior maximum.
latent_mode <- function(parameters, data) {
  groups <- group_count(data)
  best <- maximise_locally(parameters, matrix(latent_start(parameters, data), groups), data)
  k <- ncol(best$latents)
  offsets <- c(-10^(96:-48 / 12), 0, 10^(-48:96 / 12))
  for (pass in seq_len(if (is_concave_in_latents()) 0 else 10)) {
    previous <- best$heights
    for (member in seq_len(k + (k > 1))) for (from_zero in 0:1) {
      direction <- matrix(member > k | seq_len(k) == member, groups, k, byrow = TRUE)
      origin <- best$latents * (1 - from_zero * direction)
      scan <- vapply(offsets, function(t) group_h(parameters, origin + t * direction, data), numeric(groups))
      scan <- matrix(pmax(scan, -Inf, na.rm = TRUE), groups)
      is_peak <- scan > cbind(Inf, scan[, -ncol(scan), drop = FALSE]) & scan >= cbind(scan[, -1, drop = FALSE], Inf)
      scan[!is_peak] <- -Inf
      for (restart in 1:6) {
        index <- cbind(seq_len(groups), max.col(scan, "first"))
        is_start <- scan[index] > if (k > 50) best$heights else -Inf
        if (!any(is_start)) break
        scan[index] <- -Inf
        start <- best$latents
        start[is_start, ] <- (origin + offsets[index[, 2]] * direction)[is_start, ]
        trial <- maximise_locally(parameters, start, data)
        tolerance <- (1e-9 + 1e-13 * abs(trial$heights)) * ifelse(trial$is_maximum & !best$is_maximum, -1, 1)
        better <- which(trial$heights > best$heights + tolerance)
        best$latents[better, ] <- trial$latents[better, ]
        best$heights[better] <- trial$heights[better]
        best$is_maximum[better] <- trial$is_maximum[better]
      }
    }
    if (identical(best$heights, previous)) break
  }
  c(best$latents) + if (all(best$is_maximum)) 0 else NaN
}"""

C = """\
// Newton's method, in place. Gives each group's h, and 1 where that is a regular maximum. Returns 0 without memory.
static int maximise_locally(const double *parameters, const struct data *data, double *latents, double *heights,
                            double *is_maximum) {
    const long size = latent_count(data), groups = group_count(data), k = size / groups, p = PARAMETER_COUNT;
    double *gradient = malloc((3 * size + 3 * groups + size * k + k * k + p * (p + size)) * sizeof(double));
    if (!gradient) return 0;
    double *step = gradient + size, *trial = step + size, *is_active = trial + size, *decrement = is_active + groups;
    double *lowest = decrement + groups, *blocks = lowest + groups, *factor = blocks + size * k;
    double *unused = factor + k * k;
    group_h(parameters, latents, data, heights);
    for (long g = 0; g < groups; g++) is_active[g] = isfinite(heights[g]) != 0, is_maximum[g] = 0;
    for (long iteration = 0, active_count = 1; active_count && iteration < 500; iteration++) {
        score(parameters, latents, data, unused, gradient);
        hessian(parameters, latents, data, unused, unused + p * p, blocks);
        for (long g = 0; g < groups; g++) {
            // A ridge makes each step ascend, even where h is not concave.
            double ridge = 0;
            while (isnan(cholesky(blocks + g * k * k, k, ridge, factor)) && ridge < 1e100) ridge = 4 * ridge + 1e-12;
            decrement[g] = 0;
            for (long a = 0; a < k; a++) {
                double rest = gradient[a * groups + g];
                for (long b = 0; b < a; b++) rest -= factor[a * k + b] * step[b * groups + g];
                step[a * groups + g] = rest / factor[a * k + a];
                decrement[g] += pow(step[a * groups + g], 2);
            }
            if (!isfinite(decrement[g])) is_active[g] = 0;
            for (long a = k - 1; a >= 0; a--) {
                for (long b = a + 1; b < k; b++) step[a * groups + g] -= factor[b * k + a] * step[b * groups + g];
                step[a * groups + g] = is_active[g] ? step[a * groups + g] / factor[a * k + a] : 0;
            }
            if (is_active[g]) is_maximum[g] = decrement[g] < 1e-14 && ridge == 0;
            lowest[g] = heights[g] - (1e-6 + 1e-14 * fabs(heights[g])) * (decrement[g] < 1e-4);
        }
        for (long attempt = 0, lower_count = 1; lower_count && attempt < 250; attempt++) {
            for (long a = 0; a < size; a++) trial[a] = latents[a] + step[a];
            group_h(parameters, trial, data, heights);
            lower_count = 0;
            for (long a = 0; a < size; a++) {
                if (is_active[a % groups] && !(heights[a % groups] >= lowest[a % groups])) step[a] /= 4, lower_count++;
            }
        }
        active_count = 0;
        for (long g = 0; g < groups; g++) {
            int has_moved = 0;
            for (long a = g; a < size; a += groups) has_moved |= trial[a] != latents[a], latents[a] = trial[a];
            is_active[g] = is_active[g] && has_moved && decrement[g] >= 1e-14;
            active_count += is_active[g];
        }
    }
    for (long g = 0; g < groups; g++) heights[g] = fmax(heights[g], -INFINITY);
    free(gradient);
    return 1;
}

// The latents that maximise h. NaN if the highest point found is not an interior maximum.
void latent_mode(const double *parameters, const struct data *data, double *latents) {
    const long size = latent_count(data), groups = group_count(data), k = size / groups, count = 291;
    double offsets[291] = {0}, *trial = malloc((2 * size + (4 + 2 * count) * groups) * sizeof(double));
    for (long a = 0; a < size; a++) latents[a] = NAN;
    if (!trial) return;
    double *origin = trial + size, *heights = origin + size, *is_maximum = heights + groups;
    double *values = is_maximum + groups, *is_regular = values + groups, *scan = is_regular + groups;
    double *peaks = scan + count * groups;
    for (int j = 0; j < 145; j++) offsets[144 - j] = -(offsets[146 + j] = pow(10, (j - 48) / 12.0));
    latent_start(parameters, data, latents);
    int is_valid = maximise_locally(parameters, data, latents, heights, is_maximum);
    for (int pass = 0, has_improved = !is_concave_in_latents(); is_valid && has_improved && pass < 10; pass++) {
        has_improved = 0;
        for (long line = 0; line < 2 * (k + (k > 1)); line++) {
            // The latents from first to last - 1 move together, from the best point or from 0.
            const long first = line / 2 % k * groups, last = line / 2 < k ? first + groups : size;
            for (long a = 0; a < size; a++) origin[a] = line % 2 && a >= first && a < last ? 0 : latents[a];
            for (long j = 0; j < count; j++) {
                for (long a = 0; a < size; a++) trial[a] = origin[a] + offsets[j] * (a >= first && a < last);
                group_h(parameters, trial, data, scan + j * groups);
            }
            for (long a = 0; a < count * groups; a++) {
                int is_peak = a >= groups && a < (count - 1) * groups && scan[a] > fmax(scan[a - groups], -INFINITY);
                peaks[a] = is_peak && !(scan[a] < scan[a + groups]) ? scan[a] : -INFINITY;
            }
            for (int restart = 0; restart < 6; restart++) {
                long start_count = 0;
                memcpy(trial, latents, size * sizeof(double));
                for (long g = 0; g < groups; g++) {
                    long best = 0;
                    for (long j = 0; j < count; j++) best = peaks[j * groups + g] > peaks[best * groups + g] ? j : best;
                    if (!(peaks[best * groups + g] > (k > 50 ? heights[g] : -INFINITY))) continue;
                    peaks[best * groups + g] = -INFINITY, start_count++;
                    for (long a = g; a < size; a += groups) {
                        trial[a] = origin[a] + offsets[best] * (a >= first && a < last);
                    }
                }
                if (!start_count || !(is_valid &= maximise_locally(parameters, data, trial, values, is_regular))) break;
                for (long g = 0; g < groups; g++) {
                    double tolerance = (1e-9 + 1e-13 * fabs(values[g])) * (is_regular[g] && !is_maximum[g] ? -1 : 1);
                    if (!(values[g] > heights[g] + tolerance)) continue;
                    for (long a = g; a < size; a += groups) latents[a] = trial[a];
                    heights[g] = values[g], is_maximum[g] = is_regular[g], has_improved = 1;
                }
            }
        }
    }
    for (long g = 0; is_valid && g < groups; g++) is_valid = is_maximum[g];
    for (long a = 0; !is_valid && a < size; a++) latents[a] = NAN;
    free(trial);
}"""
