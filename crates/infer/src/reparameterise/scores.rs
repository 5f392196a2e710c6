//! What draws and their gradients, or scores, show of the coordinates that they are in.

use canfield_linalg::Moments;

use crate::Window;

/// The mean of minus a coordinate times its gradient. Over draws of the posterior it is 1, in any
/// coordinates (Stein's identity), and it is more for draws that are pulled toward the origin.
pub(super) fn virial(draws: &Window, axes: &[usize]) -> f64 {
    let of_draw = |(x, gradient, _): (&[f64], &[f64], f64)| -> f64 {
        axes.iter().map(|&at| -x[at] * gradient[at]).sum()
    };
    draws.draws().map(of_draw).sum::<f64>() / (draws.rows() * axes.len()) as f64
}

/// The moments of some coordinates of the draws, and of the gradient in each.
pub(super) struct Scores<'a> {
    draws: &'a Window,
    axes: &'a [usize],
    values: Vec<Moments>,
    slopes: Vec<Moments>,
}

impl<'a> Scores<'a> {
    pub fn new(draws: &'a Window, axes: &'a [usize]) -> Self {
        let [values, slopes] =
            [&draws.positions, &draws.gradients].map(|rows| moments(rows, draws.dimension(), axes));
        Self { draws, axes, values, slopes }
    }

    /// The sum of the logs of their mean curvatures, which are the variances of their gradients.
    pub fn log_curvature(&self) -> f64 {
        self.slopes.iter().map(|it| (it.variance() + f64::MIN_POSITIVE).ln()).sum()
    }

    /// The share of the variance of each coordinate's gradient that its own value leaves
    /// unexplained, added up. For independent normal coordinates it is zero, however few the draws.
    pub fn dependence(&self) -> f64 {
        let Self { draws, axes, values, slopes } = self;
        let mut covariances = vec![0.0; axes.len()];
        for (position, gradient, _) in draws.draws() {
            for (at, &axis) in axes.iter().enumerate() {
                covariances[at] += (position[axis] - values[at].mean())
                    * (gradient[axis] - slopes[at].mean())
                    / draws.rows() as f64;
            }
        }
        let explained =
            |at: usize| covariances[at].powi(2) / (values[at].variance() * slopes[at].variance());
        (0..axes.len()).map(|at| 1.0 - explained(at).min(1.0)).sum()
    }

    /// The largest variance inflation factor: a coordinate's variance over that given all the others.
    pub fn inflation(&self) -> f64 {
        let each = self.values.iter().zip(&self.slopes);
        each.map(|(x, slope)| x.variance() * slope.variance()).fold(0.0, f64::max)
    }
}

/// Those of some columns of a table.
fn moments(rows: &[f64], width: usize, axes: &[usize]) -> Vec<Moments> {
    let mut moments = vec![Moments::default(); axes.len()];
    for row in rows.chunks(width) {
        moments.iter_mut().zip(axes).for_each(|(it, &axis)| _ = it.add(row[axis]));
    }
    moments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_coordinates_that_pull_on_each_other_count_as_dependent() {
        let mut draws = Window::default();
        for [x, y, z] in [[1.0, 1.0, 5.0], [1.0, -1.0, 7.0], [-1.0, 1.0, 4.0], [-1.0, -1.0, 9.0]] {
            draws.push(&[x, y, z], &[y - x, x - y, 3.0 - 0.1 * z], 0.0);
        }
        assert!(Scores::new(&draws, &[2]).dependence() < 1e-12);
        assert!((Scores::new(&draws, &[0, 1, 2]).dependence() - 1.0).abs() < 1e-12);
    }
}
